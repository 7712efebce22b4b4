#ifndef GRAPHRANK_EXECUTION_SETTINGS_H
#define GRAPHRANK_EXECUTION_SETTINGS_H

typedef enum { DEVICE_SETTING_AUTO, DEVICE_SETTING_CPU, DEVICE_SETTING_GPU } DeviceSetting;

typedef struct {
    int device; /* a DeviceSetting */
    int threads;
    int memory_limit_kb;
    int gpu_memory_limit_kb; /* -1 for all free GPU memory */
    int max_gpu_jobs;
} Settings;

extern Settings settings;

/* Registers the graphrank.* settings, which PostgreSQL then stores in `settings`. */
void define_settings(void);

/* Returns the number of cores in this process's affinity mask, or its cgroup's CPU quota if lower. */
int count_available_cores(void);
/* Returns the size of physical memory, or the cgroup's memory limit if lower. */
uint64 get_machine_memory_bytes(void);

#endif
