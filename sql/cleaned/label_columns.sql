-- One row per transaction that its own file labels. A fraud on its clearing is a fraud on it.

with latest as (
    select transaction_id, arg_max(is_fraud, (delivery, line)) as is_fraud
    from raw_labels
    where known_at is null
    group by transaction_id
)

select
    coalesce(clearings.transaction_id, latest.transaction_id) as transaction_id,
    bool_or(latest.is_fraud) as is_fraud
from latest
left join clearings on latest.transaction_id = clearings.clearing_id
group by all
