-- One row per day: how much fraud there was, by the final labels.

select
    day,
    count(*) as transactions,
    count(is_fraud) as labelled,
    count(*) filter (is_fraud) as frauds,
    avg(is_fraud::int) filter (is_covered) as fraud_rate,
    round(coalesce(sum(amount) filter (is_fraud), 0), 2) as fraud_amount
from training_set
group by day
order by day
