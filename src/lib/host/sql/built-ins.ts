import type { DialectName } from '../../stores/database/queryable.js';
import { type SqlPart, wordsOf } from './tree.js';

/**
 * - `pure`: its arguments determine its result.
 * - `clock`, `session`, `chance`: the result also depends on that. The server's state is `chance`.
 * - `effect`: it changes something, but no table.
 * - `write`: it may change a table.
 */
export type FunctionKind = 'pure' | 'clock' | 'session' | 'chance' | 'effect' | 'write';

// What a server declares about a function is no guide: json_agg is only STABLE, and an IMMUTABLE
// function can read a table. So these are lists. `name/1` is the function with one argument.
// Built-ins that run a query given as text, such as query_to_xml and ts_stat, are left out.

/** The pure functions that can merge rows. A condition does not pass through them. */
const AGGREGATES = {
  both: `count sum avg min max bit_and bit_or bit_xor stddev stddev_pop stddev_samp variance var_pop
    var_samp any_value grouping rank dense_rank percent_rank cume_dist percentile_cont percentile_disc
    st_union`,
  mysql: 'group_concat std json_arrayagg json_objectagg',
  postgres: `array_agg string_agg bool_and bool_or every mode corr covar_pop covar_samp regr_slope
    regr_intercept regr_r2 regr_count range_agg xmlagg ${forJsonAndJsonb('agg agg_strict object_agg')}`,
};
const ALL_AGGREGATES = wordsOf(Object.values(AGGREGATES).join(' '));

const PURE_IN_BOTH = `${AGGREGATES.both}
  row_number ntile lag lead first_value last_value nth_value
  abs ceil ceiling floor round sign mod pow power sqrt exp ln log log10 pi degrees radians sin cos
  tan cot asin acos atan atan2 crc32 bit_count
  ascii chr bit_length char_length character_length octet_length length lower upper concat concat_ws
  format left right lpad rpad ltrim rtrim repeat replace reverse substr substring position md5
  regexp_like regexp_replace regexp_substr regexp_instr to_char date time timestamp extract convert
  json_object point polygon`;

/** On PostgreSQL these come from PostGIS. ORMs put them around each column of geometry. */
const GEOMETRY = `
  st_area st_asbinary st_asewkt st_asgeojson st_astext st_aswkb st_aswkt st_buffer st_centroid
  st_contains st_crosses st_disjoint st_distance st_distance_sphere st_dwithin st_envelope st_equals
  st_geohash st_geomfromgeojson st_geomfromtext st_geomfromwkb st_intersection st_intersects
  st_isvalid st_latitude st_length st_longitude st_makeenvelope st_makepoint st_overlaps
  st_pointfromtext st_setsrid st_srid st_touches st_transform st_within st_x st_y`;

const MYSQL: Record<FunctionKind, string> = {
  pure: `${PURE_IN_BOTH} ${GEOMETRY} ${AGGREGATES.mysql}
    coalesce nullif ifnull isnull if nvl nvl2 greatest least interval row values default
    any some all rollup_group_item rollup_sum_switcher sleep truncate log2 conv bin oct hex unhex
    char elt field find_in_set export_set make_set insert instr locate lcase ucase mid ord quote
    soundex space strcmp substring_index trim to_base64 from_base64 weight_string charset collation
    coercibility natural_sort_key sformat sha sha1 sha2 compress uncompress uncompressed_length
    aes_encrypt aes_decrypt extractvalue updatexml uuid_to_bin bin_to_uuid is_uuid inet_aton inet_ntoa
    inet6_aton inet6_ntoa is_ipv4 is_ipv6 is_ipv4_compat is_ipv4_mapped
    adddate addtime add_months convert_tz date_add date_sub date_format datediff day dayname dayofmonth
    dayofweek dayofyear from_days from_unixtime get_format hour last_day makedate maketime microsecond
    minute month monthname period_add period_diff quarter sec_to_time second str_to_date subdate
    subtime time_format time_to_sec timediff timestampadd timestampdiff to_days to_seconds
    unix_timestamp week weekday weekofyear year yearweek
    json_array json_array_append json_array_insert json_compact
    json_contains json_contains_path json_depth json_detailed json_equals json_exists json_extract
    json_insert json_keys json_length json_loose json_merge json_merge_patch json_merge_preserve
    json_normalize json_overlaps json_pretty json_query json_quote json_remove json_replace
    json_schema_valid json_search json_set json_storage_size json_type json_unquote json_valid json_value
    linestring multipoint multilinestring multipolygon geometrycollection mbrcontains mbrintersects
    mbrwithin`,
  clock: `now sysdate curdate curtime current_date current_time current_timestamp localtime
    localtimestamp utc_date utc_time utc_timestamp unix_timestamp/0`,
  session: `connection_id current_role current_user database schema session_user system_user user
    found_rows row_count last_insert_id/0 lastval`,
  chance: 'rand random_bytes uuid uuid_short sys_guid version is_free_lock is_used_lock load_file',
  effect: 'get_lock release_lock release_all_locks last_insert_id',
  // MariaDB has these. On MySQL, apps write their own, with a table of counters.
  write: 'nextval setval',
};

const POSTGRES: Record<FunctionKind, string> = {
  pure: `${PURE_IN_BOTH} ${GEOMETRY} ${AGGREGATES.postgres}
    num_nulls num_nonnulls pg_typeof pg_sleep
    pg_column_size pg_size_pretty pg_collation_for
    cbrt div gcd lcm factorial scale trim_scale trunc width_bucket sind cosd tand asind acosd atand
    atan2d sinh cosh tanh
    btrim casefold initcap overlay normalize is_normalized split_part starts_with strpos translate
    to_hex to_number quote_ident quote_literal quote_nullable encode decode convert_from convert_to
    get_bit get_byte set_bit set_byte sha224 sha256 sha384 sha512 hashtext hashtextextended
    like_escape similar_to_escape regexp_count regexp_match regexp_matches regexp_split_to_array
    regexp_split_to_table string_to_array string_to_table uuid_extract_timestamp xpath xpath_exists
    xmlexists text bool int2 int4 int8 float4 float8 timestamptz
    age date_add date_subtract date_bin date_part date_trunc isfinite justify_days justify_hours
    justify_interval make_date make_interval make_time make_timestamp make_timestamptz overlaps
    timezone to_date to_timestamp
    array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
    array_positions array_prepend array_remove array_replace array_reverse array_sort array_to_string
    array_upper cardinality trim_array unnest generate_series generate_subscripts
    int4range int8range numrange daterange tsrange tstzrange isempty lower_inc upper_inc lower_inf
    upper_inf range_merge host masklen network family abbrev box circle area center
    to_json to_jsonb row_to_json array_to_json jsonb_object jsonb_set jsonb_set_lax jsonb_insert
    jsonb_pretty jsonb_exists jsonb_exists_any jsonb_exists_all jsonb_contains jsonb_path_exists
    jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first
    ${forJsonAndJsonb(`array_elements array_elements_text array_length
      build_array build_object each each_text extract_path extract_path_text object_keys
      populate_record populate_recordset strip_nulls to_record to_recordset to_tsvector typeof`)}
    to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd
    ts_headline ts_delete ts_filter tsquery_phrase tsvector_to_array array_to_tsvector setweight strip
    numnode querytree`,
  clock: `now clock_timestamp statement_timestamp transaction_timestamp timeofday age/1 current_date
    current_time current_timestamp localtime localtimestamp`,
  session: `current_setting current_user current_role session_user system_user user current_catalog
    current_database current_schema current_schemas currval lastval pg_backend_pid inet_client_addr
    inet_client_port pg_has_role has_table_privilege has_column_privilege has_schema_privilege
    row_security_active`,
  chance: `random random_normal array_sample array_shuffle gen_random_uuid uuidv4 uuidv7 version
    uuid_generate_v4 txid_current pg_current_xact_id pg_current_snapshot pg_is_in_recovery pg_current_wal_lsn
    pg_postmaster_start_time inet_server_addr inet_server_port to_regclass format_type obj_description
    col_description pg_get_serial_sequence pg_get_viewdef pg_get_expr pg_get_indexdef
    pg_get_constraintdef pg_get_triggerdef pg_table_is_visible pg_relation_size pg_table_size
    pg_total_relation_size pg_database_size`,
  effect: `nextval setval set_config setseed pg_notify pg_advisory_unlock pg_advisory_unlock_shared
    pg_advisory_unlock_all pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock
    pg_advisory_xact_lock_shared pg_try_advisory_lock pg_try_advisory_lock_shared
    pg_try_advisory_xact_lock pg_try_advisory_xact_lock_shared`,
  write: 'lo_create lo_creat lo_from_bytea lo_import lo_put lo_unlink lowrite',
};

const NATURES = { mysql: byName(MYSQL), postgres: byName(POSTGRES) };

/** Undefined for a function that is not a built-in, which may read and write anything. */
export function kindOfFunction(
  { schema, name, argumentCount, isQuoted }: Extract<SqlPart, { type: 'call' }>,
  dialect: DialectName,
): FunctionKind | undefined {
  if (isQuoted) return undefined;
  if (schema !== undefined && (dialect !== 'postgres' || schema !== 'pg_catalog')) return undefined;
  const key = dialect === 'mysql' ? name.toLowerCase() : name;
  return NATURES[dialect].get(`${key}/${argumentCount}`) ?? NATURES[dialect].get(key);
}

export function isAggregate(name: string): boolean {
  return ALL_AGGREGATES.has(name);
}

function forJsonAndJsonb(endings: string): string {
  return endings.replace(/\w+/g, 'json_$& jsonb_$&');
}

function byName(lists: Record<FunctionKind, string>): Map<string, FunctionKind> {
  return new Map(
    Object.entries(lists).flatMap(([kind, names]) =>
      [...wordsOf(names)].map((name) => [name, kind as FunctionKind] as const),
    ),
  );
}
