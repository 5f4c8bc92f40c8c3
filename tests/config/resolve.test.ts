import { refusal, withHost } from './support.js';

test('unset settings take their defaults', () => {
  const { forStream, ...run } = withHost({});
  expect(run).toEqual({
    connection: {
      kind: 'server',
      host: 'db',
      port: 5432,
      user: 'loader',
      database: 'loader',
      sslMode: 'prefer',
      applicationName: 'target-scd',
      connectTimeoutSeconds: 10,
    },
    metadataSchema: '_scd',
    pipeline: 'default',
    lockTimeoutSeconds: 60,
    batchSizeRows: 50_000,
    secondConnection: true,
    maxRejects: 1000,
    shortcuts: expect.any(Object),
    fullRefreshAsked: false,
    warnings: [],
  });
  expect(forStream('users')).toEqual({
    loadMethod: 'upsert-soft-delete',
    fullRefresh: 'auto',
    ownFullRefresh: false,
    requireConfirmation: false,
    maxDeleteRatio: 0.2,
    deleteGuardFloor: 100,
    refreshScope: [],
    hardDelete: false,
    missingFields: 'auto',
    undeclaredFields: 'auto',
    splitStreamNames: true,
    ownLoadMethod: false,
    onInvalidRecord: 'fail',
    skipUnchanged: true,
    addRecordMetadata: true,
    validateRecords: true,
    activateVersion: true,
    interpretContentEncoding: false,
    history: {
      hardDeletes: 'new_record',
      ignoreCols: [],
      columnNames: { validFrom: '_sdc_valid_from', validTo: '_sdc_valid_to', isDeleted: '_sdc_is_deleted' },
    },
    columnTypes: new Map(),
  });
});

test('values are read as people write them, and the input is left alone', () => {
  const raw = Object.freeze({
    port: '5433',
    password: 1234,
    database: '',
    load_method: 'SCD2',
    hard_delete: 'True',
    full_refresh: 'false',
    max_delete_ratio: '0.5',
    refresh_scope: 'region',
    skip_unchanged: null,
    history: null,
  });
  const { connection, forStream } = withHost(raw);
  expect(connection).toMatchObject({ port: 5433, password: '1234', database: 'loader' });
  expect(forStream('users')).toMatchObject({
    loadMethod: 'scd2',
    hardDelete: true,
    fullRefresh: false,
    maxDeleteRatio: 0.5,
    refreshScope: ['region'],
    skipUnchanged: true,
  });
});

test.each([
  [{ load_method: 'merge' }, /load_method .* one of upsert-soft-delete, upsert, append-only, overwrite, scd2/],
  [{ port: true }, /port .* whole number from 1 to 65535/],
  [{ batch_size_rows: 0 }, /batch_size_rows .* at least 1/],
  [{ max_delete_ratio: 20 }, /max_delete_ratio .* from 0 to 1/],
  [{ hard_delete: 'maybe' }, /hard_delete .* true or false/],
  [{ password: 2 ** 64 }, /^The setting password is not valid. Set it to text, in quotes.$/],
  [{ history: 'scd2' }, /history .* an object/],
  [{ refresh_scope: ['a', 1] }, /refresh_scope .* list of different column names/],
  [{ streams: { 'a/b': { history: { hard_deletes: 'x' } } } }, /streams.a\/b.history.hard_deletes .* new_record/],
  [{ effective_at: 'yesterday' }, /effective_at .* ISO 8601/],
  [{ metadata_schema: 'é'.repeat(32) }, /metadata_schema .* 63 bytes/],
  [{ ssh_tunnel: { enable: 'true' } }, /Set ssh_tunnel.host/],
  [{ require_confirmation: true }, /needs pipeline/],
  [{ flattening_enabled: true }, /needs flattening_max_depth/],
  [{ load_method: 'scd2', hard_delete: true, history: { invalidate_hard_deletes: false } }, /no trace of a delete/],
  [{ history: { hard_deletes: 'ignore', invalidate_hard_deletes: true } }, /Keep only history.hard_deletes/],
  [{ history: { check_cols: [] } }, /no column to track/],
  [{ history: { check_cols: ['a'], ignore_cols: ['a'] } }, /no column to track/],
  [{ history: { valid_to_current: '1999-12-31' } }, /in the past/],
  [{ history: { column_names: { _sdc_valid_from: '_sdc_valid_to' } } }, /two columns _sdc_valid_to/],
  [{ history: { valid_to_current: '9999-12-31T23:59:59-05:00' } }, /outside the years 1 to 9999/],
])('%j is refused with a remedy', (raw, message) => {
  expect(refusal(() => withHost(raw))).toMatch(message);
});

test.each([
  [{ load_methd: 'upsert' }, 'load_methd is ignored. Did you mean load_method?'],
  [{ constructor: 1 }, 'constructor is ignored'],
  [{ history: { updatedat: 'at' } }, 'history.updatedat is ignored. Did you mean updated_at?'],
  [{ streams: { users: { tabel: 't' } } }, 'streams.users.tabel is ignored. Did you mean table?'],
  [{ streams: { users: { pipeline: 'p' } } }, 'move it out of streams'],
  [{ key_properties: ['id'] }, 'belongs in an entry of streams'],
  [{ hard_deletes: 'ignore' }, 'Did you mean history.hard_deletes'],
  [{ 'history.hard_deletes': 'ignore' }, '{"history": {"hard_deletes": ...}}'],
])('%j gets one warning', (raw, message) => {
  expect(withHost(raw).warnings).toEqual([expect.stringContaining(message)]);
});

test('--effective-at wins over the setting, and both become UTC', () => {
  const raw = { effective_at: '2024-03-10T01:30:00-05:00' };
  expect(withHost(raw).effectiveAt).toBe('2024-03-10T06:30:00.000000Z');
  expect(withHost(raw, { effectiveAt: '2024-04-01' }).effectiveAt).toBe('2024-04-01T00:00:00.000000Z');
});

test("a config with all of target-postgres's defaults resolves with no warning", () => {
  const { connection, warnings } = withHost({
    port: 5432,
    password: 'secret',
    database: 'warehouse',
    sqlalchemy_url: null,
    'dialect+driver': 'postgresql+psycopg',
    default_target_schema: 'melty',
    load_method: 'append-only',
    use_copy: false,
    activate_version: true,
    process_activate_version_messages: true,
    hard_delete: false,
    add_record_metadata: true,
    validate_records: true,
    batch_size_rows: null,
    interpret_content_encoding: false,
    sanitize_null_text_characters: false,
    ssl_enable: false,
    ssl_client_certificate_enable: false,
    ssl_mode: 'verify-full',
    ssl_certificate_authority: '~/.postgresql/root.crl',
    ssl_client_certificate: '~/.postgresql/postgresql.crt',
    ssl_client_private_key: '~/.postgresql/postgresql.key',
    ssl_storage_directory: '.secrets',
    ssh_tunnel: { enable: false, port: 22 },
    stream_maps: {},
    stream_map_config: { salt: 'x' },
    faker_config: { seed: 1 },
    flattening_enabled: null,
  });
  expect(warnings).toEqual([]);
  expect(connection).toMatchObject({ database: 'warehouse', sslMode: 'prefer' });
});
