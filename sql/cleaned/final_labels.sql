-- One row per labelled transaction: its final label, and what was believed before that.

-- Only a transaction with a report or a verdict can have a second belief.
with changed as (
    select transaction_id, max(known_at) as last_known_at
    from labels
    where
        transaction_id in (
            select news.transaction_id from labels as news
            where news.source in ('report', 'verdict')
        )
    group by transaction_id
),

superseded as (
    select labels.*
    from labels
    inner join changed
        on
            labels.transaction_id = changed.transaction_id
            and labels.known_at < changed.last_known_at
),

earlier as (
    select
        transaction_id,
        list(struct_pack(is_fraud, known_at) order by known_at) as earlier_labels
    from superseded
    group by transaction_id
),

-- These would have a label even if nobody had reported or reviewed them.
covered as (
    select transactions.transaction_id
    from cleaned_transactions as transactions
    semi join changed on transactions.transaction_id = changed.transaction_id
    inner join coverage
        on transactions.occurred_at between coverage.silence_from and coverage.silence_until
    union
    select raw_labels.transaction_id
    from raw_labels
    semi join changed on raw_labels.transaction_id = changed.transaction_id
    where raw_labels.known_at is null
)

select
    labels.transaction_id,
    labels.is_fraud,
    labels.known_at,
    earlier.earlier_labels,
    labels.source in ('silence', 'label column') or covered.transaction_id is not null as is_covered
from labels
anti join superseded
    on labels.transaction_id = superseded.transaction_id and labels.known_at = superseded.known_at
left join earlier on labels.transaction_id = earlier.transaction_id
left join covered on labels.transaction_id = covered.transaction_id
