import type { Queryable } from '../stores/database/queryable.js';

/**
 * ALTER DEFAULT PRIVILEGES gives every new table to some roles, ours included. On Supabase one of
 * them is `anon`, so anyone with the public key could read the outbox, or empty it.
 *
 * An app may rely on such a grant to run. So a grant is unwanted only if no login role that could
 * be the app gets it: one that may add to the outbox, and is neither its owner nor a superuser.
 * This query gives a REVOKE for each unwanted grant.
 */
const UNWANTED = `
  SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', own.oid::regclass,
           CASE held.grantee WHEN 0 THEN 'PUBLIC' ELSE held.grantee::regrole::text END) AS statement,
         pg_has_role(own.relowner, 'USAGE') AS "isAllowed"
  FROM pg_class own, aclexplode(own.relacl) held
  WHERE own.oid IN (to_regclass('breakwater_outbox'), to_regclass('breakwater_outbox_id_seq'),
                    to_regclass('breakwater_log'), to_regclass('breakwater_epoch'),
                    to_regclass('breakwater_instances'))
    AND held.grantee <> own.relowner
    AND held.grantee IN (
      SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
      WHERE defaclrole = own.relowner AND defaclnamespace IN (0, own.relnamespace)
        AND defaclobjtype = CASE own.relkind WHEN 'S' THEN 'S' ELSE 'r' END::"char")
    AND NOT EXISTS (
      SELECT FROM pg_roles app
      WHERE (rolcanlogin OR rolname = current_user) AND NOT pg_has_role(app.oid, own.relowner, 'USAGE')
        AND has_table_privilege(app.oid, to_regclass('breakwater_outbox'), 'INSERT')
        AND CASE held.grantee WHEN 0 THEN true ELSE pg_has_role(app.oid, held.grantee, 'USAGE') END)
  ORDER BY 1`;

export interface UnwantedGrant {
  /** The REVOKE that removes it. */
  statement: string;
  /** Whether this role may run the statement. */
  isAllowed: boolean;
}

export function readUnwantedGrants(database: Queryable): Promise<UnwantedGrant[]> {
  return database.query<UnwantedGrant>(UNWANTED);
}
