-- One row per transaction that is called a fraud only by files that a model has not seen.

with named as (
    select transaction_id, delivery from matched_reports
    where is_fraud
    union all
    select
        coalesce(clearings.transaction_id, raw_labels.transaction_id) as transaction_id,
        raw_labels.delivery
    from raw_labels
    left join clearings on raw_labels.transaction_id = clearings.clearing_id
    where raw_labels.is_fraud and raw_labels.known_at is null
)

select transaction_id from named
group by transaction_id
having not bool_or(delivery in (select unnest($seen::int[])))
