-- One row per merchant with a fraud in the newest 90 days, the surest high fraud rate first.

-- A decline counts only if it has a label.
with merchants as (
    select
        payments.merchant_id,
        count(*) as transactions,
        count(*) filter (final_labels.is_fraud) as frauds,
        count(*) filter (final_labels.is_fraud) / count(*) as fraud_rate,
        round(sum(payments.spend) filter (final_labels.is_fraud), 2)::double as fraud_amount,
        max(payments.occurred_at) filter (final_labels.is_fraud) as last_fraud_at,
        arg_max(payments.merchant_name, payments.occurred_at) as merchant_name
    from payments
    left join final_labels on payments.transaction_id = final_labels.transaction_id
    where
        payments.merchant_id is not null
        and payments.occurred_at > (select coverage.now_at from coverage) - interval 90 day
        and (payments.is_declined is not true or final_labels.is_fraud is not null)
    group by payments.merchant_id
)

-- Merchants rank by Wilson's lower bound, so that one fraud in one transaction does not come first.
select
    * exclude (merchant_name),
    (frauds + 1.92 - 1.96 * sqrt(frauds * (1 - fraud_rate) + 0.96)) / (transactions + 3.84)
        as fraud_rate_at_least,
    merchant_name
from merchants
where frauds > 0
order by fraud_rate_at_least desc, merchant_id asc
