# A source that is as fresh as its last good load. `_sdc_batched_at` cannot say that, because a load does not rewrite
# rows that are unchanged. A load that was undone does not count. `loaded_at_query` needs dbt 1.10 or newer.
sources:
  - name: nursery
    schema: public
    config:
      freshness:
        warn_after: { count: 26, period: hour }
        error_after: { count: 3, period: day }
    tables:
      - name: plants
        config:
          loaded_at_query: |
            select max(ended_at) from _scd.run_log as loads
            where "table" = '{{ this.schema }}.{{ this.identifier }}' and command = 'load' and result = 'done'
              and not exists (
                select from _scd.run_log where "table" = loads."table"
                  and details @> jsonb_build_object('undone_run', loads.run) and details -> 'deletes_only' is null)
