-- One row per card and day with a flagged transaction: its riskiest one. Highest risk first.

with flagged as (
    select
        transactions.card_id,
        scores.transaction_id,
        scores.score,
        scores.reasons,
        transactions.local_time::date as day,
        transactions.occurred_at,
        transactions.merchant_id,
        transactions.amount,
        scores.model_version
    from scores
    inner join cleaned_transactions as transactions
        on scores.transaction_id = transactions.transaction_id
    where scores.is_alert
),

-- `case_of` is a macro from base/schema.py.
cases as (
    select *, count(*) over same_case as flagged_transactions
    from flagged
    window same_case as (partition by day, case_of(card_id, transaction_id))
    qualify row_number() over (same_case order by score desc, transaction_id asc) = 1
)

select * from cases
order by score desc, transaction_id asc
