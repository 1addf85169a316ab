-- One row per intervention of the service from $start on, on the days whose labels are in.

select
    interventions.*,
    payments.day,
    abs(transactions.amount)::double as amount,
    labels_now.is_fraud,
    if(labels_now.is_fraud, greatest(payments.spend, 0), 0)::double as loss
from interventions
inner join payments on interventions.transaction_id = payments.transaction_id
inner join cleaned_transactions as transactions
    on interventions.transaction_id = transactions.transaction_id
left join labels_now on interventions.transaction_id = labels_now.transaction_id
where
    payments.occurred_at >= $start
    and payments.day in (
        select monitoring.day from monitoring
        where monitoring.caught is not null
    )
