-- One row per scored decision on the given days, none before $start, whose label is known by now or
-- which the service has stopped.

select
    transactions.amount::double as amount,
    scores.score,
    scores.is_alert or interventions.control_chance is not null as is_alert,
    labels_now.is_fraud,
    interventions.control_chance,
    coalesce(interventions.control_weight, 1) as control_weight
from cleaned_transactions as transactions
inner join scores on transactions.transaction_id = scores.transaction_id
left join labels_now on transactions.transaction_id = labels_now.transaction_id
left join interventions on transactions.transaction_id = interventions.transaction_id
where
    transactions.local_time::date in (select unnest($days::date[]))
    and transactions.occurred_at >= $start
    and scores.score is not null
    and (labels_now.is_fraud is not null or interventions.is_stopped)
