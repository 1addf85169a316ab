-- One row per day: how much fraud there was, by the final labels.

select
    labelled.day,
    count(*) as transactions,
    count(labelled.is_fraud) as labelled,
    count(*) filter (labelled.is_fraud) as frauds,
    avg(labelled.is_fraud::int) filter (labelled.is_covered) as fraud_rate,
    round(coalesce(sum(payments.spend) filter (labelled.is_fraud), 0), 2)::double as fraud_amount
from label_states as labelled
inner join payments on labelled.transaction_id = payments.transaction_id
group by labelled.day
order by labelled.day
