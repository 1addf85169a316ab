-- One row per merchant with a fraud in the newest 90 days, the surest high fraud rate first.

with merchants as (
    select
        merchant_id,
        count(*) as transactions,
        count(*) filter (is_fraud) as frauds,
        count(*) filter (is_fraud) / count(*) as fraud_rate,
        round(sum(amount) filter (is_fraud), 2) as fraud_amount,
        max(occurred_at) filter (is_fraud) as last_fraud_at
    from transaction_details
    where
        merchant_id is not null
        and occurred_at > (select coverage.now_at from coverage) - interval 90 day
    group by merchant_id
)

-- Merchants rank by Wilson's lower bound, so that one fraud in one transaction does not come first.
select
    *,
    (frauds + 1.92 - 1.96 * sqrt(frauds * (1 - fraud_rate) + 0.96)) / (transactions + 3.84)
        as fraud_rate_at_least
from merchants
where frauds > 0
order by fraud_rate_at_least desc, merchant_id asc
