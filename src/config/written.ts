import { defaultsOf, settingsSchema } from './schema.js';
import type { SslMode } from './connection/types.js';
import type { HardDeletes, LoadMethod } from './types.js';

/** The settings that hold for every stream unless an entry of `streams` says otherwise. */
interface TableDefaults {
  load_method: LoadMethod;
  full_refresh: boolean | 'auto';
  require_confirmation: boolean;
  max_delete_ratio: number;
  delete_guard_floor: number;
  hard_delete: boolean;
  missing_fields: 'auto' | 'null' | 'keep';
  undeclared_fields: 'auto' | 'keep' | 'drop' | 'fail';
  split_stream_names: boolean;
  on_invalid_record: 'fail' | 'reject';
  skip_unchanged: boolean;
  add_record_metadata: boolean;
  validate_records: boolean;
  activate_version: boolean;
  process_activate_version_messages: boolean;
  interpret_content_encoding: boolean;
  flattening_enabled: boolean;
  flattening_max_key_length: number;
  flattening_separator: string;
}

interface RunDefaults {
  port: number;
  ssl_mode: SslMode;
  embedded_path: string;
  pipeline: string;
  metadata_schema: string;
  lock_timeout: number;
  batch_size_rows: number;
  second_connection: boolean;
  max_rejects: number;
}

type ColumnNames = Record<'_sdc_valid_from' | '_sdc_valid_to' | '_sdc_is_deleted', string>;

export interface WrittenHistory {
  hard_deletes?: HardDeletes;
  invalidate_hard_deletes?: boolean;
  updated_at?: string;
  check_cols?: string[] | string;
  ignore_cols?: string[];
  valid_to_current?: string;
  column_names?: Partial<ColumnNames>;
}

interface WrittenTable extends Partial<TableDefaults> {
  refresh_scope?: string[];
  flattening_max_depth?: number;
  history?: WrittenHistory;
}

export interface WrittenStream extends WrittenTable {
  table?: string;
  schema?: string;
  key_properties?: string[];
  column_types?: Record<string, string>;
  deleted_at_field?: string;
  distribute_by?: string;
  belongs_to?: Record<string, (string | string[])[]>;
  on_erase?: { set?: Record<string, unknown> };
}

/** Valid settings as the user wrote them. They hold no defaults, because several rules ask what was left unset. */
export interface WrittenSettings extends WrittenTable, Partial<RunDefaults> {
  host?: string;
  user?: string;
  password?: string;
  database?: string;
  dbname?: string;
  database_url?: string;
  sqlalchemy_url?: string;
  ssl_enable?: boolean;
  ssl_certificate_authority?: string;
  ssl_client_certificate_enable?: boolean;
  ssl_client_certificate?: string;
  ssl_client_private_key?: string;
  default_target_schema?: string;
  effective_at?: string;
  erasure_secret?: string;
  from_meltano?: boolean;
  streams?: Record<string, WrittenStream>;
  stream_maps?: Record<string, unknown>;
  stream_map_config?: Record<string, unknown>;
  ssh_tunnel?: {
    enable?: boolean;
    host?: string;
    port?: number;
    username?: string;
    private_key?: string;
    private_key_password?: string;
    host_key?: string;
  };
}

type Defaults = TableDefaults & RunDefaults & { history: { hard_deletes: HardDeletes; column_names: ColumnNames } };

export const DEFAULTS = defaultsOf(settingsSchema) as unknown as Defaults;
