#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "output/ids.h"

IdKind get_id_kind(Oid type) {
    switch (getBaseType(type)) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
        return ID_INTEGER;
    case TEXTOID:
    case VARCHAROID:
        return ID_TEXT;
    case UUIDOID:
        return ID_UUID;
    case BYTEAOID:
        return ID_BYTEA;
    default:
        return ID_NONE;
    }
}

Oid get_id_kind_type(IdKind kind) {
    static const Oid types[] = {
        [ID_INTEGER] = INT8OID, [ID_TEXT] = TEXTOID, [ID_UUID] = UUIDOID, [ID_BYTEA] = BYTEAOID};
    return types[kind];
}

int compare_ids(IdKind kind, const StringPool *strings, uint64 first_key, uint64 second_key) {
    if (kind == ID_INTEGER)
        return ((int64)first_key > (int64)second_key) - ((int64)first_key < (int64)second_key);
    return compare_string_keys(strings, first_key, second_key);
}

/* Returns the id of `key` as a value of get_id_kind_type(kind). A uuid points into `strings`. */
static Datum get_id_datum(IdKind kind, const StringPool *strings, uint64 key) {
    if (kind == ID_INTEGER)
        return Int64GetDatum((int64)key);
    const InternedString *string = get_interned_string(strings, key);
    if (kind == ID_UUID)
        return PointerGetDatum(string->bytes);
    return PointerGetDatum(cstring_to_text_with_len(string->bytes, string->length));
}

char *format_id(IdKind kind, const StringPool *strings, uint64 key) {
    static const PGFunction output_functions[] = {
        [ID_INTEGER] = int8out, [ID_TEXT] = textout, [ID_UUID] = uuid_out, [ID_BYTEA] = byteaout};
    return DatumGetCString(DirectFunctionCall1(output_functions[kind], get_id_datum(kind, strings, key)));
}

void initialize_id_converter(IdConverter *converter, IdKind kind, const StringPool *strings, Oid type) {
    *converter =
        (IdConverter){.kind = kind, .strings = strings, .type = type, .is_domain = getBaseType(type) != type};
    if (converter->is_domain) {
        Oid function_oid;
        getTypeInputInfo(type, &function_oid, &converter->input_parameter);
        fmgr_info(function_oid, &converter->input_function);
    }
}

Datum convert_id(IdConverter *converter, uint64 key) {
    /* A domain's input function checks its length limit and its constraints. */
    if (converter->is_domain)
        return InputFunctionCall(&converter->input_function,
                                 format_id(converter->kind, converter->strings, key),
                                 converter->input_parameter, -1);

    int64 integer = (int64)key;
    if (converter->type == INT4OID || converter->type == INT2OID) {
        if (integer != (converter->type == INT4OID ? (int32)integer : (int16)integer))
            ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                    errmsg("id %lld is out of range for type %s", (long long)integer,
                           format_type_be(converter->type)),
                    errhint("Pass id_type => NULL::bigint."));
    } else if ((converter->type == TEXTOID || converter->type == VARCHAROID) && converter->kind != ID_TEXT) {
        return CStringGetTextDatum(format_id(converter->kind, converter->strings, key));
    }
    return get_id_datum(converter->kind, converter->strings, key);
}
