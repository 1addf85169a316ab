-- One row per labelled transaction: its final label, and what was believed before that.

-- Only a transaction with a report or a verdict can have a second belief.
with changed as (
    select transaction_id, max(known_at) as last_known_at
    from labels
    where
        transaction_id in (
            select statements.transaction_id from labels as statements
            where statements.source in ('report', 'verdict', 'challenge')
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

reported as (
    select transaction_id, min(known_at) as fraud_reported_at
    from matched_reports
    where is_fraud and not is_ambiguous
    group by transaction_id
),

label_columns as (
    select distinct changed.transaction_id
    from raw_labels
    left join clearings on raw_labels.transaction_id = clearings.clearing_id
    inner join changed
        on coalesce(clearings.transaction_id, raw_labels.transaction_id) = changed.transaction_id
    where raw_labels.known_at is null
)

select
    labels.transaction_id,
    labels.is_fraud,
    labels.known_at,
    earlier.earlier_labels,
    reported.fraud_reported_at,
    labels.source = 'label column' or label_columns.transaction_id is not null as has_label_column
from labels
anti join superseded
    on labels.transaction_id = superseded.transaction_id and labels.known_at = superseded.known_at
left join earlier on labels.transaction_id = earlier.transaction_id
left join reported on labels.transaction_id = reported.transaction_id
left join label_columns on labels.transaction_id = label_columns.transaction_id
