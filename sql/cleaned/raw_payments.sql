-- One row per delivered version of a transaction, with what its clearings have added.

-- A clearing stays only if it has no authorisation, and is then a purchase.
with payments as not materialized (
    select
        answered.* replace (
            coalesce(clearings.transaction_id, answered.transaction_id) as transaction_id,
            if(answered.type = 'clearing', 'purchase', answered.type) as type
        )
    from answered
    left join clearings on answered.transaction_id = clearings.clearing_id
    where
        clearings.clearing_id is null
        or (clearings.matched_by is null and clearings.transaction_id is not null)
),

settlements as (
    select transaction_id, sum(amount)::decimal(18, 3) as settled_amount
    from clearings
    group by transaction_id
)

-- If no response has come, a clearing shows an approval.
select
    payments.* replace (
        coalesce(payments.is_declined, if(settlements.settled_amount is null, null, false))
            as is_declined
    ),
    settlements.settled_amount
from payments
left join settlements on payments.transaction_id = settlements.transaction_id
