// A policy raises an error for a new row that it refuses, but hides a stored row from UPDATE and DELETE in silence.
import { DatabaseFailure } from '../common/errors.js';
import { type Sql, sql } from '../postgres/sql.js';
import { label } from './names.js';
import type { Table } from './table.js';

/** A query whose `active` says whether policies apply to us. */
export const rowSecurity = ({ ref }: Table): Sql => sql`SELECT row_security_active(${ref.inlined()}::text) AS active`;

/** For the rest of its transaction, Postgres refuses a statement from which a policy would hide rows. */
export const REFUSE_HIDDEN_ROWS = sql`SET LOCAL row_security = off`;

export class KeptByPolicy extends DatabaseFailure {
  constructor(table: Table) {
    super(
      `Row-level security on table ${label(table)} kept stored rows from being updated or deleted`,
      'Give the role in the user setting a policy that allows it, and run it again.',
    );
  }
}
