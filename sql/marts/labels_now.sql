-- One row per transaction whose label is known by now.

with known as not materialized (
    select * from labels
    where known_at <= (select coverage.now_at from coverage)
),

-- Only a transaction with a report or a verdict can have a second belief.
statements as (
    select transaction_id from known
    where source in ('report', 'verdict', 'challenge')
),

changed as (
    select known.transaction_id, max(known.known_at) as last_known_at
    from known
    semi join statements on known.transaction_id = statements.transaction_id
    group by known.transaction_id
)

select known.* from known
anti join changed
    on known.transaction_id = changed.transaction_id and known.known_at < changed.last_known_at
