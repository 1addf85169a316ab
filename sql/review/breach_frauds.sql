-- One row per known fraud on a card from $start on. `is_clue` tells whether it may be the use of
-- details that were stolen at another merchant.

with frauds as (
    select
        transactions.transaction_id,
        transactions.card_id,
        transactions.merchant_id,
        transactions.occurred_at,
        transactions.is_declined is not true as is_approved
    from cleaned_transactions as transactions
    inner join final_labels on transactions.transaction_id = final_labels.transaction_id
    where
        final_labels.is_fraud
        and transactions.card_id is not null
        and transactions.occurred_at between $start and $end
),

purchases as not materialized (
    select transaction_id, card_id, merchant_id from cleaned_transactions
    where occurred_at between $start and $end and is_declined is not true
),

customers as (
    select distinct purchases.merchant_id, purchases.card_id
    from purchases
    semi join frauds on purchases.merchant_id = frauds.merchant_id
    anti join frauds as own on purchases.transaction_id = own.transaction_id
),

reach as (
    select
        merchant_id,
        count(*) / (select count(distinct purchases.card_id) from purchases) as share_of_cards
    from customers
    group by merchant_id
),

-- A merchant that defrauds its own customers is the cause itself. They shop at its neighbours too,
-- which would otherwise all look breached.
crooked as (
    select frauds.merchant_id
    from frauds
    inner join reach on frauds.merchant_id = reach.merchant_id
    left join customers
        on frauds.merchant_id = customers.merchant_id and frauds.card_id = customers.card_id
    group by frauds.merchant_id, reach.share_of_cards
    having
        count(distinct customers.card_id) / count(distinct frauds.card_id)
        > greatest(0.2, 5 * reach.share_of_cards)
)

select
    card_id,
    merchant_id,
    occurred_at,
    is_approved,
    (merchant_id in (select crooked.merchant_id from crooked)) is not true
    and transaction_id not in (select tried.transaction_id from attack_attempts as tried)
        as is_clue
from frauds
