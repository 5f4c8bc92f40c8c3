import { UsageError } from '../common/errors.js';
import type { StreamSettings } from './types.js';
import type { WrittenSettings } from './written.js';

/** `written` is the run's settings with the stream's own laid over them. */
export function refuseContradictions(stream: StreamSettings, written: WrittenSettings, where: string): void {
  const keepsHistory = stream.loadMethod === 'scd2';
  if (keepsHistory && stream.hardDelete && stream.history.hardDeletes === 'ignore') {
    throw new UsageError(
      `hard_delete with history.hard_deletes: ignore${where} would leave no trace of a delete`,
      'Set history.hard_deletes to new_record or invalidate, or turn hard_delete off.',
    );
  }
  if (keepsHistory && stream.ownLoadMethod && stream.keyProperties?.length === 0) {
    throw new UsageError(
      `key_properties${where} is empty, but load_method scd2 needs a key`,
      "Name the key's columns, or choose another load_method.",
    );
  }
  if (written.flattening_enabled && written.flattening_max_depth === undefined) {
    throw new UsageError(
      `flattening_enabled${where} needs flattening_max_depth`,
      'Set it to the number of levels to flatten, such as 1.',
    );
  }
  if (stream.distributeBy !== undefined && stream.keyProperties?.includes(stream.distributeBy) === false) {
    throw new UsageError(`distribute_by${where} is not in key_properties`, "Set it to one of the key's columns.");
  }
}

/** For a load that `finalize` can find only by its pipeline. */
export function refuseUnnamedPipeline(stream: StreamSettings, written: WrittenSettings, where: string): void {
  if (stream.requireConfirmation && written.pipeline === undefined) {
    throw new UsageError(
      `require_confirmation${where} needs pipeline, or finalize could confirm another job's run`,
      'Set pipeline to a name that only this job uses, for the load and for finalize.',
    );
  }
}
