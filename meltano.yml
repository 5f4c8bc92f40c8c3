# Needs Node.js on PATH. Put TAP_POSTGRES_PASSWORD and TARGET_SCD_PASSWORD in .env, then:
#   meltano install
#   meltano run tap-postgres target-scd target-scd-finalize:apply
# See docs/guides/meltano.md.
project_id: target-scd
send_anonymous_usage_stats: false
default_environment: dev
environments:
  - name: dev
plugins:
  extractors:
    # Any extractor will do. This one copies the schema "public" into the schema "tap_postgres".
    - name: tap-postgres
      namespace: tap_postgres
      pip_url: meltanolabs-tap-postgres==0.10.0
      capabilities: [catalog, discover, state, structured-logging]
      settings:
        - { name: host }
        - { name: port, kind: integer }
        - { name: user }
        - { name: password, sensitive: true }
        - { name: database }
        - { name: filter_schemas, kind: array }
        - { name: emit_activate_version_messages, kind: boolean }
      config:
        host: localhost
        port: 5432
        user: postgres
        database: postgres
        filter_schemas: [public]
        # Tells the loader which streams carry every row. Without it, their deletes go unseen.
        emit_activate_version_messages: true
  loaders:
    - name: target-scd
      namespace: target_scd
      # This checkout. The inner quotes keep a path with spaces whole.
      pip_url: &source '"$MELTANO_PROJECT_ROOT"'
      config:
        host: localhost
        user: postgres
        database: postgres
        load_method: upsert-soft-delete
      # BEGIN generated from schemas/settings.schema.json by npm run generate
      capabilities:
        - about
        - activate-version
        - batch
        - hard-delete
        - schema-flattening
        - soft-delete
        - stream-maps
        - structured-logging
      settings:
        - name: host
          kind: string
          description: The server's name or address, or its socket's folder.
        - name: port
          kind: integer
          description: "The server's port. Default: `5432`."
        - name: user
          kind: string
          description: The role. Unset, the system user's name.
        - name: password
          kind: string
          sensitive: true
          description: The role's password.
        - name: database
          kind: string
          description: The database. Unset, the role's name.
        - name: database_url
          kind: string
          sensitive: true
          description: A libpq URL, such as `postgresql://user:password@host:5432/database`.
        - name: embedded_path
          kind: string
          description: 'A folder for an embedded database, instead of a server. The default holds only with no
            `--config`, connection setting or `PG*` variable, and never under Meltano or Docker. Default:
            `.target-scd`.'
        - name: ssl_enable
          kind: boolean
          description: True makes `verify-full` the default of `ssl_mode`. False ignores `ssl_mode` and
            `ssl_certificate_authority`.
        - name: ssl_mode
          kind: options
          options:
            - label: disable
              value: disable
            - label: allow
              value: allow
            - label: prefer
              value: prefer
            - label: require
              value: require
            - label: verify-ca
              value: verify-ca
            - label: verify-full
              value: verify-full
          description: "What to encrypt and verify, as libpq's `sslmode`. Default: `prefer`."
        - name: ssl_certificate_authority
          kind: string
          description: The server's authority, as a path or PEM text. Unset, `~/.postgresql/root.crt`; without that, or
            with `system`, Node's authorities.
        - name: ssl_client_certificate_enable
          kind: boolean
          description: True requires a client certificate. False ignores the next two.
        - name: ssl_client_certificate
          kind: string
          description: A path or PEM text. Unset, `~/.postgresql/postgresql.crt`.
        - name: ssl_client_private_key
          kind: string
          sensitive: true
          description: A path or PEM text. Unset, `~/.postgresql/postgresql.key`.
        - name: ssh_tunnel.enable
          kind: boolean
          description: 'Connect through a bastion host. Default: `false`.'
        - name: ssh_tunnel.host
          kind: string
          description: The bastion's name or address.
        - name: ssh_tunnel.port
          kind: integer
          description: "The bastion's port. Default: `22`."
        - name: ssh_tunnel.username
          kind: string
          description: The user on the bastion.
        - name: ssh_tunnel.private_key
          kind: string
          sensitive: true
          description: That user's key, as text or a path.
        - name: ssh_tunnel.private_key_password
          kind: string
          sensitive: true
          description: The key's passphrase.
        - name: ssh_tunnel.host_key
          kind: string
          description: The bastion's public key or `SHA256:` fingerprint. Unset, `known_hosts` must have it.
        - name: load_method
          kind: options
          options:
            - label: upsert-soft-delete
              value: upsert-soft-delete
            - label: upsert
              value: upsert
            - label: append-only
              value: append-only
            - label: overwrite
              value: overwrite
            - label: scd2
              value: scd2
          description: '`upsert-soft-delete` stamps the rows that a full refresh lacks. `scd2` also keeps every version.
            `overwrite` removes such rows. `upsert` and `append-only` leave them. Default: `upsert-soft-delete`.'
        - name: default_target_schema
          kind: string
          description: The tables' schema. Unset, `MELTANO_EXTRACT__LOAD_SCHEMA`, else the one in the stream's name,
            else `public`.
        - name: effective_at
          kind: string
          description: The load time in ISO 8601, for backfills. Unset, the database's clock.
        - name: missing_fields
          kind: options
          options:
            - label: auto
              value: auto
            - label: 'null'
              value: 'null'
            - label: keep
              value: keep
          description: 'What an omitted field becomes: `null` (quote it in YAML), or `keep` for the stored value. `auto`
            keeps on log-based streams. Default: `auto`.'
        - name: undeclared_fields
          kind: options
          options:
            - label: auto
              value: auto
            - label: keep
              value: keep
            - label: drop
              value: drop
            - label: fail
              value: fail
          description: '`keep` stores undeclared fields in `_sdc_extra`, `drop` leaves them out, and `fail` makes the
            record invalid. `auto` keeps them if the SCHEMA allows other fields or declares none. Default: `auto`.'
        - name: split_stream_names
          kind: boolean
          description: "Read a stream's name as `schema-table`. If false, the whole name is the table's. Default: `true`."
        - name: skip_unchanged
          kind: boolean
          description: 'Leave unchanged rows unwritten. False rewrites every row that is sent. Default: `true`.'
        - name: add_record_metadata
          kind: boolean
          description: "Add the `_sdc_*` columns that describe a row's last change. `_sdc_deleted_at` is kept either
            way. Default: `true`."
        - name: batch_size_rows
          kind: integer
          description: 'The most records in a batch. It never changes the result. Default: `50000`.'
        - name: second_connection
          kind: boolean
          description: 'Let a large load start on its next batch over a second connection. It never changes the result.
            Default: `true`.'
        - name: interpret_content_encoding
          kind: boolean
          description: 'Store strings with `contentEncoding: base16` as `bytea`. Default: `false`.'
        - name: flattening_enabled
          kind: boolean
          description: 'Give nested fields columns of their own. Needs `flattening_max_depth`. Default: `false`.'
        - name: flattening_max_depth
          kind: integer
          description: How many levels to flatten.
        - name: flattening_max_key_length
          kind: integer
          description: 'The length at which a flattened name is abbreviated. Default: `255`.'
        - name: flattening_separator
          kind: string
          description: "What joins a flattened name's parts. Default: `__`."
        - name: full_refresh
          kind: string
          description: "Whether the run should carry every row. `auto` judges by the tap's messages, unless
            `--full-refresh` or `MELTANO_RUN_FULL_REFRESH` is given. Default: `auto`."
        - name: require_confirmation
          kind: boolean
          description: 'Hold the deletes of every unconfirmed refresh until `target-scd finalize`. Needs `pipeline`.
            Default: `false`.'
        - name: pipeline
          kind: string
          description: 'The name that ties `finalize` to a run. Give each job its own. Default: `default`.'
        - name: max_delete_ratio
          kind: decimal
          description: "The guard holds a refresh's deletes when they exceed both `delete_guard_floor` and this share of
            the live rows, or are nine tenths of them. 1 turns it off. Default: `0.2`."
        - name: delete_guard_floor
          kind: integer
          description: 'This many deletes pass the guard whatever `max_delete_ratio` says. Default: `100`.'
        - name: refresh_scope
          kind: array
          description: A refresh deletes only among rows whose values in these columns, taken together, occur in the extract.
        - name: hard_delete
          kind: boolean
          description: 'Remove deleted rows instead of stamping them. `history.hard_deletes` may then not be `ignore`.
            Default: `false`.'
        - name: activate_version
          kind: boolean
          description: 'False ignores ACTIVATE_VERSION messages. Default: `true`.'
        - name: history.hard_deletes
          kind: options
          options:
            - label: new_record
              value: new_record
            - label: invalidate
              value: invalidate
            - label: ignore
              value: ignore
          description: 'On a delete, `new_record` closes the open version and adds a tombstone, `invalidate` only closes
            it, and `ignore` leaves it. Change it with `target-scd migrate`. Default: `new_record`.'
        - name: history.invalidate_hard_deletes
          kind: boolean
          description: "dbt's older form: true is `invalidate`, and false is `ignore`."
        - name: history.updated_at
          kind: string
          description: The column that says when a row changed. Unset, versions start at the load time.
        - name: history.check_cols
          kind: array
          description: Only a change in these columns opens a version. Unset, or `all`, tracks every column.
        - name: history.ignore_cols
          kind: array
          description: A change in these columns alone opens no version.
        - name: history.valid_to_current
          kind: string
          description: A time up to `9999-12-31` that ends open versions in place of NULL.
        - name: history.column_names
          kind: object
          description: Other names for `_sdc_valid_from`, `_sdc_valid_to` and `_sdc_is_deleted`, keyed by those names.
        - name: validate_records
          kind: boolean
          description: 'Check records against their whole SCHEMA. Keys, `required` fields and column types are always
            checked. Default: `true`.'
        - name: on_invalid_record
          kind: options
          options:
            - label: fail
              value: fail
            - label: reject
              value: reject
          description: '`fail` stops the load. `reject` stores the line in `_scd.rejects`, and goes on. Default: `fail`.'
        - name: max_rejects
          kind: integer
          description: 'More rejects than this fail the run. Default: `1000`.'
        - name: metadata_schema
          kind: string
          description: 'The schema for runs, holds, rejects and erasures. Default: `_scd`.'
        - name: lock_timeout
          kind: decimal
          description: 'Seconds to wait for a table that another session holds. Default: `60`.'
        - name: erasure_secret
          kind: string
          sensitive: true
          description: The key that hashes erased keys. Unset, a random one is kept in the database. A load with another
            secret stops.
        - name: from_meltano
          kind: boolean
          value: true
          description: Set by the plugin's definition, so that a loader in a container knows to read `meltano.yml`.
        - name: streams
          kind: object
          description: Settings for single streams, keyed by a stream's name or a glob, in which only `*` and `?` are
            wildcards. Matching globs apply in the order written, then the exact name.
        - name: dbname
          kind: string
          description: Another name for `database`.
        - name: sqlalchemy_url
          kind: string
          sensitive: true
          description: Another name for `database_url`. Beside it, every separate connection and TLS setting but
            `password` is ignored.
        - name: process_activate_version_messages
          kind: boolean
          description: 'False acts as `activate_version: false`. Default: `true`.'
        - name: dialect+driver
          kind: string
          description: 'Changes nothing: there is one driver.'
        - name: use_copy
          kind: boolean
          description: 'Changes nothing: rows are always sent with COPY.'
        - name: sanitize_null_text_characters
          kind: boolean
          description: 'Changes nothing: NUL always becomes U+FFFD.'
        - name: ssl_storage_directory
          kind: string
          description: 'Changes nothing: certificates are never written to disk.'
        - name: stream_maps
          kind: object
          description: Masks, computes, filters and renames fields and streams, as in the Meltano SDK.
        - name: stream_map_config
          kind: object
          description: Values that `stream_maps` reads as `config`, such as a salt.
        - name: faker_config
          kind: object
          description: 'Changes nothing: a map that uses Faker is refused.'
      # END generated
  utilities:
    # Applies the deletes that the load held. Meltano reaches it only if the extractor succeeded.
    - name: target-scd-finalize
      # It has no settings of its own, and asks Meltano for the loader's.
      namespace: target_scd
      pip_url: *source
      # When a utility that was run without a command's name fails, Meltano adds a TypeError of its own.
      commands:
        apply: { args: '', description: Apply the deletes that the loads of this run held. }
        force: { args: --force, description: Also apply those that the guard stops. }
