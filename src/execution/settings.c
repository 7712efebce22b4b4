/* The graphrank.* settings, and the machine limits that determine their defaults. */
#include "postgres.h"

#include <limits.h>
#include <sched.h>
#include <unistd.h>

#include "storage/fd.h"
#include "utils/guc.h"

#include "cpu/thread_pool.h"
#include "execution/settings.h"

constexpr int MAX_DEFAULT_THREADS = 16;

Settings settings;

/* Reads a limit from the cgroup at `directory`. Returns 0 if there is none. */
typedef uint64 (*LimitReader)(const char *directory, bool is_version_2);

/* Returns the integer at `field_index` in the file's first line, or 0 if it is absent, negative or "max". */
static uint64 read_cgroup_field(const char *directory, const char *file_name, int field_index) {
    char path[3 * MAXPGPATH], fields[2][32] = {"", ""};
    snprintf(path, sizeof path, "%s/%s", directory, file_name);
    FILE *file = AllocateFile(path, "r");
    if (file == nullptr)
        return 0;
    int field_count = fscanf(file, "%31s %31s", fields[0], fields[1]);
    FreeFile(file);
    return field_index < field_count ? Max(strtoi64(fields[field_index], nullptr, 10), 0) : 0;
}

static uint64 read_memory_limit(const char *directory, bool is_version_2) {
    return read_cgroup_field(directory, is_version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
}

/* Returns the CPU quota in cores, rounded up. */
static uint64 read_cpu_limit(const char *directory, bool is_version_2) {
    uint64 quota = read_cgroup_field(directory, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota == 0)
        return 0;
    uint64 period = is_version_2 ? read_cgroup_field(directory, "cpu.max", 1)
                                 : read_cgroup_field(directory, "cpu.cfs_period_us", 0);
    return period > 0 ? (quota + period - 1) / period : 0;
}

/* Returns the minimum of `limit` and the limits of this process's cgroups and their ancestors. */
static uint64 apply_cgroup_limits(uint64 limit, const char *controller, LimitReader read_limit) {
    FILE *groups = AllocateFile("/proc/self/cgroup", "r");
    if (groups == nullptr)
        return limit;
    /* A line is "id:controllers:group". Version 1 separates controllers by commas; version 2 has none. */
    for (char line[MAXPGPATH]; fgets(line, sizeof line, groups) != nullptr;) {
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : nullptr;
        if (group == nullptr)
            continue;
        bool is_version_2 = group == controllers + 1;
        char pattern[NAMEDATALEN], directory[2 * MAXPGPATH];
        *controllers = *group++ = ',';
        snprintf(pattern, sizeof pattern, ",%s,", controller);
        if (!is_version_2 && memmem(controllers, group - controllers, pattern, strlen(pattern)) == nullptr)
            continue;
        for (char *end = group + strcspn(group, "\n"); end != nullptr; end = strrchr(group, '/')) {
            *end = '\0';
            snprintf(directory, sizeof directory, "/sys/fs/cgroup/%s%s", is_version_2 ? "" : controller,
                     group);
            uint64 group_limit = read_limit(directory, is_version_2);
            if (group_limit > 0)
                limit = Min(limit, group_limit);
        }
    }
    FreeFile(groups);
    return limit;
}

int count_available_cores(void) {
    cpu_set_t cores;
    long core_count =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)apply_cgroup_limits(core_count, "cpu", read_cpu_limit);
}

uint64 get_machine_memory_bytes(void) {
    return apply_cgroup_limits((uint64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "memory",
                               read_memory_limit);
}

void define_settings(void) {
    static const struct config_enum_entry devices[] = {{"auto", DEVICE_SETTING_AUTO, false},
                                                       {"cpu", DEVICE_SETTING_CPU, false},
                                                       {"gpu", DEVICE_SETTING_GPU, false},
                                                       {nullptr, 0, false}};
    int core_count = count_available_cores();
    uint64 half_memory_kb = get_machine_memory_bytes() / 2 / 1024 / 1024 * 1024;

    DefineCustomEnumVariable("graphrank.device", "The device that runs computations.",
                             "auto selects the faster device for each job.", &settings.device,
                             DEVICE_SETTING_AUTO, devices, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("graphrank.threads",
                            "CPU threads of a computation, and processes that read its input.", nullptr,
                            &settings.threads, Min(core_count, MAX_DEFAULT_THREADS), 1, MAX_THREADS,
                            PGC_SUSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("graphrank.memory_limit", "Host memory for all running computations together.",
                            nullptr, &settings.memory_limit_kb, (int)Min(half_memory_kb, INT_MAX), 64,
                            INT_MAX, PGC_SUSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("graphrank.gpu_memory_limit", "GPU memory for one computation.",
                            "-1 means all free GPU memory.", &settings.gpu_memory_limit_kb, -1, -1, INT_MAX,
                            PGC_SUSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("graphrank.max_gpu_jobs", "Computations on the GPU at once, server-wide.",
                            "Further computations wait for a slot.", &settings.max_gpu_jobs, 2, 1, 1024,
                            PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
    MarkGUCPrefixReserved("graphrank");
}
