import type { EmbeddedSettings, ServerSettings } from './connection/types.js';
import type { Shortcuts } from './shortcuts.js';

export type LoadMethod = 'append-only' | 'upsert' | 'upsert-soft-delete' | 'overwrite' | 'scd2';
export type HardDeletes = 'new_record' | 'invalidate' | 'ignore';

export interface HistoryColumnNames {
  validFrom: string;
  validTo: string;
  isDeleted: string;
}

export interface HistorySettings {
  hardDeletes: HardDeletes;
  updatedAt?: string;
  /** Undefined tracks every data column. */
  checkCols?: string[];
  ignoreCols: string[];
  /** An instant in the form of `toInstant`. */
  validToCurrent?: string;
  columnNames: HistoryColumnNames;
}

export interface Flattening {
  maxDepth: number;
  maxKeyLength: number;
  separator: string;
}

/** The settings of one stream: the defaults, then each matching glob of `streams`, then its exact name. */
export interface StreamSettings {
  /** Set in a dry run: the temporary schema that has the copy of the stream's table. */
  copiesIn?: string;
  loadMethod: LoadMethod;
  /** Whether `load_method` is in the entry of `streams` that has this stream's exact name. */
  ownLoadMethod: boolean;
  /** After `--full-refresh` and `MELTANO_RUN_FULL_REFRESH`. */
  fullRefresh: boolean | 'auto';
  /** Whether an entry of `streams` set `full_refresh: true` for this stream. */
  ownFullRefresh: boolean;
  requireConfirmation: boolean;
  maxDeleteRatio: number;
  deleteGuardFloor: number;
  refreshScope: string[];
  hardDelete: boolean;
  missingFields: 'auto' | 'null' | 'keep';
  undeclaredFields: 'auto' | 'keep' | 'drop' | 'fail';
  splitStreamNames: boolean;
  onInvalidRecord: 'fail' | 'reject';
  skipUnchanged: boolean;
  addRecordMetadata: boolean;
  validateRecords: boolean;
  /** False when `activate_version` or `process_activate_version_messages` is. */
  activateVersion: boolean;
  interpretContentEncoding: boolean;
  flattening?: Flattening;
  history: HistorySettings;
  table?: string;
  /** The stream's `schema`, else `default_target_schema`, else `MELTANO_EXTRACT__LOAD_SCHEMA`. */
  schema?: string;
  keyProperties?: string[];
  columnTypes: ReadonlyMap<string, string>;
  deletedAtField?: string;
  distributeBy?: string;
  /** Each parent stream, with the fields that hold its key. Undefined leaves the stored links as they are. */
  belongsTo?: { stream: string; fields: string[] }[];
  /** `on_erase.set`. Undefined leaves the stored values as they are. */
  onErase?: Record<string, unknown>;
}

/** `stream_maps` and `stream_map_config`, in which null and empty text are values. */
export interface StreamMapSettings {
  maps: Record<string, unknown>;
  config: Record<string, unknown>;
}

export interface Settings {
  connection: ServerSettings | EmbeddedSettings;
  metadataSchema: string;
  /** `default_target_schema`, else `MELTANO_EXTRACT__LOAD_SCHEMA`. */
  defaultSchema?: string;
  pipeline: string;
  /** By `--full-refresh` or `MELTANO_RUN_FULL_REFRESH`, whatever a stream's own setting says. */
  fullRefreshAsked: boolean;
  /** An instant in the form of `toInstant`. */
  effectiveAt?: string;
  lockTimeoutSeconds: number;
  shortcuts: Shortcuts;
  erasureSecret?: string;
  batchSizeRows: number;
  secondConnection: boolean;
  maxRejects: number;
  streamMaps?: StreamMapSettings;
  forStream(stream: string): StreamSettings;
}
