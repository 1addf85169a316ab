-- One row per card and day from $start on with a transaction to review: its riskiest one.
-- Highest risk first.

-- The empty select supplies `merchant_name` to the layouts that have none.
with transactions as not materialized (
    select * from cleaned_transactions
    where occurred_at >= $start
    union all by name
    select null::text as merchant_name
    where false
),

flagged as (
    select
        transactions.card_id,
        scores.transaction_id,
        scores.score,
        scores.reasons,
        transactions.local_time::date as day,
        transactions.occurred_at,
        transactions.merchant_id,
        transactions.amount,
        scores.model_version,
        transactions.merchant_name::text as merchant_name,
        transactions.is_declined,
        scores.action
    from scores
    inner join transactions on scores.transaction_id = transactions.transaction_id
    where scores.needs_review
),

-- `case_of` is a macro from base/schema.py.
cases as (
    select *, count(*) over same_case as flagged_transactions
    from flagged
    window same_case as (partition by day, case_of(card_id, transaction_id))
    qualify row_number() over (same_case order by score desc, transaction_id asc) = 1
)

select * exclude (merchant_name, is_declined, action), merchant_name, is_declined, action
from cases
order by score desc, transaction_id asc
