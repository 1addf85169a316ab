-- One row per transaction from $start on, as a rule is tried on it. It has its final label only if
-- it would have one whether or not it was a fraud.

with states as (
    select * from label_states
    where occurred_at >= $start
),

first_scores as (
    select scored.* from scored
    semi join states on scored.transaction_id = states.transaction_id
    qualify row_number() over (partition by scored.transaction_id order by scored.place) = 1
)

select
    states.transaction_id,
    states.occurred_at,
    states.card_id,
    states.control_weight,
    first_scores.score,
    coalesce(first_scores.is_alert, false) as is_alert,
    if(states.is_covered, states.is_fraud, null) as is_fraud,
    interventions.is_stopped,
    transactions.is_declined and interventions.is_stopped is not true as is_declined
from states
inner join cleaned_transactions as transactions
    on states.transaction_id = transactions.transaction_id
left join interventions on states.transaction_id = interventions.transaction_id
left join first_scores on states.transaction_id = first_scores.transaction_id
where transactions.occurred_at >= $start
order by states.occurred_at, states.transaction_id
