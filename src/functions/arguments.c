#include "postgres.h"

#include <math.h>

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "funcapi.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "functions/arguments.h"

/* Returns the names of the function's input parameters, and then NULL. */
static char **get_parameter_names(Oid function) {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Oid *types;
    char **all_names, *modes;
    get_func_arg_info(tuple, &types, &all_names, &modes);
    int count = all_names != nullptr ? ((Form_pg_proc)GETSTRUCT(tuple))->pronargs : 0;
    ReleaseSysCache(tuple);
    char **names = palloc0((count + 1) * sizeof *names);
    for (int i = 0; i < count; i++)
        names[i] = all_names[i];
    return names;
}

static int find_name(char *const *names, const char *name) {
    for (int i = 0; names[i] != nullptr; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

int find_parameter_index(Oid function, const char *name) {
    return find_name(get_parameter_names(function), name);
}

static int find_argument_index(Arguments *arguments, const char *name) {
    if (arguments->names == nullptr)
        arguments->names = get_parameter_names(arguments->fcinfo->flinfo->fn_oid);
    int index = find_name(arguments->names, name);
    if (index >= 0)
        arguments->read_indexes = bms_add_member(arguments->read_indexes, index);
    return index;
}

/* Sets *value and returns true, unless the argument is NULL or undeclared. */
static bool get_argument(Arguments *arguments, const char *name, Datum *value) {
    int index = find_argument_index(arguments, name);
    if (index < 0 || arguments->fcinfo->args[index].isnull)
        return false;
    *value = arguments->fcinfo->args[index].value;
    return true;
}

static Oid get_argument_type(Arguments *arguments, const char *name) {
    return get_fn_expr_argtype(arguments->fcinfo->flinfo, find_argument_index(arguments, name));
}

TypedValue get_required_value(Arguments *arguments, const char *name) {
    TypedValue typed = {.type = get_argument_type(arguments, name)};
    if (!get_argument(arguments, name, &typed.value))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name));
    return typed;
}

char *get_required_text(Arguments *arguments, const char *name) {
    Datum value = get_required_value(arguments, name).value;
    return TextDatumGetCString(value);
}

char *get_optional_text(Arguments *arguments, const char *name) {
    Datum value;
    return get_argument(arguments, name, &value) ? TextDatumGetCString(value) : nullptr;
}

bool get_optional_bool(Arguments *arguments, const char *name, bool default_value) {
    Datum value;
    return get_argument(arguments, name, &value) ? DatumGetBool(value) : default_value;
}

double get_optional_real(Arguments *arguments, const char *name, double default_value, double upper_bound) {
    Datum value;
    if (!get_argument(arguments, name, &value))
        return default_value;
    double real = DatumGetFloat8(value);
    if (!(real >= 0 && real < upper_bound))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be at least 0 and %s, not %s", name,
                       isinf(upper_bound) ? "finite" : psprintf("less than %g", upper_bound),
                       double_to_shortest_decimal(real)));
    return real;
}

int64 get_optional_integer(Arguments *arguments, const char *name, int64 default_value, int64 minimum) {
    Datum value;
    if (!get_argument(arguments, name, &value))
        return default_value;
    int64 integer = DatumGetInt64(value);
    if (integer < minimum)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be at least %lld, not %lld", name, (long long)minimum, (long long)integer));
    return integer;
}

static int64 read_integer(Arguments *arguments, const Parameter *parameter) {
    int64 value = get_optional_integer(arguments, parameter->name, parameter->integer.default_value,
                                       parameter->integer.minimum);
    if (value > parameter->integer.maximum)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("%s must be at most %lld, not %lld", parameter->name,
                       (long long)parameter->integer.maximum, (long long)value));
    return value;
}

static double read_real_in_range(Arguments *arguments, const Parameter *parameter) {
    double value = get_optional_real(arguments, parameter->name, parameter->real.default_value, INFINITY);
    if (value < parameter->real.minimum || value > parameter->real.maximum)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be between %g and %g, not %s", parameter->name, parameter->real.minimum,
                       parameter->real.maximum, double_to_shortest_decimal(value)));
    return value;
}

static int read_choice(Arguments *arguments, const Parameter *parameter) {
    const char *value = get_optional_text(arguments, parameter->name);
    if (value == nullptr)
        return parameter->choice.default_value;
    StringInfo valid_values = makeStringInfo();
    for (int i = 0; parameter->choice.names[i] != nullptr; i++) {
        if (pg_strcasecmp(value, parameter->choice.names[i]) == 0)
            return i;
        appendStringInfo(valid_values, "%s%s", i > 0 ? ", " : "", parameter->choice.names[i]);
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid value for parameter \"%s\": \"%s\"", parameter->name, value),
            errhint("Valid values are: %s.", valid_values->data));
}

static void store_integer(void *field, size_t bytes, int64 value) {
    if (bytes == sizeof(int32))
        *(int32 *)field = (int32)value;
    else
        *(int64 *)field = value;
}

void read_parameters(Arguments *arguments, const Parameter *parameters, void *state) {
    for (const Parameter *parameter = parameters; parameter != nullptr && parameter->name != nullptr;
         parameter++) {
        void *field = (char *)state + parameter->offset;
        switch (parameter->kind) {
        case PARAMETER_BOOLEAN:
            *(bool *)field = get_optional_bool(arguments, parameter->name, parameter->boolean.default_value);
            break;
        case PARAMETER_INTEGER:
            store_integer(field, parameter->bytes, read_integer(arguments, parameter));
            break;
        case PARAMETER_REAL:
            *(double *)field = get_optional_real(arguments, parameter->name, parameter->real.default_value,
                                                 parameter->real.maximum);
            break;
        case PARAMETER_REAL_RANGE:
            *(double *)field = read_real_in_range(arguments, parameter);
            break;
        case PARAMETER_CHOICE:
            store_integer(field, parameter->bytes, read_choice(arguments, parameter));
            break;
        }
    }
}

void check_all_arguments_read(const Arguments *arguments) {
    for (int i = 0; i < arguments->fcinfo->nargs; i++)
        if (!bms_is_member(i, arguments->read_indexes))
            ereport(
                ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the loaded graphrank library does not support parameter \"%s\"", arguments->names[i]),
                errhint("If the extension was updated, reconnect."));
}

Datum make_computed_null_marker(void) {
    return PointerGetDatum(cstring_to_text_with_len("", 1));
}

char *get_start_nodes(Arguments *arguments, const char *name) {
    Datum value;
    if (get_argument(arguments, name, &value) &&
        datum_image_eq(value, make_computed_null_marker(), false, -1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s is NULL", name),
                errdetail("The value was computed or bound, as by array_agg over no rows."),
                errhint("To use every node, omit %s or write %s => NULL.", name, name));
    return get_optional_text(arguments, name);
}

Oid get_id_type(Arguments *arguments) {
    Datum value;
    if (get_argument(arguments, "id_type", &value))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("id_type must be a NULL of the type to return"),
                errhint("Name optional arguments, as in top => 10 or id_type => NULL::bigint."));
    Oid type = get_argument_type(arguments, "id_type");
    return OidIsValid(type) ? type : TEXTOID;
}

/* Returns the expressions of the function's defaults, which belong to its last parameters. */
static List *get_default_expressions(Oid function) {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    bool is_null;
    Datum stored = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &is_null);
    List *defaults = is_null ? NIL : stringToNode(TextDatumGetCString(stored));
    ReleaseSysCache(tuple);
    return (List *)eval_const_expressions(nullptr, (Node *)defaults);
}

static char *format_literal(Datum value, Oid type) {
    if (type == BOOLOID)
        return DatumGetBool(value) ? "true" : "false";
    Oid output_function;
    bool is_varlena;
    getTypeOutputInfo(type, &output_function, &is_varlena);
    char *text = OidOutputFunctionCall(output_function, value);
    bool is_number = type == INT4OID || type == INT8OID || type == FLOAT8OID;
    return is_number ? text : quote_literal_cstr(text);
}

char *format_call(Arguments *arguments, const char *function_name, Oid id_type) {
    FunctionCallInfo fcinfo = arguments->fcinfo;
    int id_type_index = find_argument_index(arguments, "id_type");
    List *defaults = get_default_expressions(fcinfo->flinfo->fn_oid);
    int first_default = fcinfo->nargs - list_length(defaults);

    StringInfo sql = makeStringInfo();
    appendStringInfo(sql, "graphrank.%s(", function_name);
    for (int i = 0; i < fcinfo->nargs; i++) {
        const Node *expression = list_nth(((const FuncExpr *)fcinfo->flinfo->fn_expr)->args, i);
        if (i == id_type_index || fcinfo->args[i].isnull ||
            (i >= first_default && equal(expression, list_nth(defaults, i - first_default))))
            continue;
        if (i >= first_default)
            appendStringInfo(sql, "%s => ", arguments->names[i]);
        appendStringInfo(sql, "%s, ",
                         format_literal(fcinfo->args[i].value, get_fn_expr_argtype(fcinfo->flinfo, i)));
    }
    appendStringInfo(sql, "id_type => NULL::%s)", format_type_be(id_type));
    return sql->data;
}
