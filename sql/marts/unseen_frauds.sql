-- One row per transaction that is called a fraud only by files that a model has not seen.

with named as (
    select transaction_id, delivery from matched_reports
    where is_fraud
    union all
    select transaction_id, delivery from raw_labels
    where is_fraud and known_at is null
)

select transaction_id from named
group by transaction_id
having not bool_or(list_contains($seen::int[], delivery))
