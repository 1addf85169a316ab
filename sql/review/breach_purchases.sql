-- One row per approved payment from $start to $end in which a card's details could be stolen.

select
    transactions.card_id,
    transactions.merchant_id,
    transactions.occurred_at,
    date_diff('day', $start, transactions.occurred_at)::int as day
from cleaned_transactions as transactions
-- A card that passes a test is abused next, though the merchant has leaked nothing.
anti join attacks
    on
        transactions.merchant_id = attacks.merchant_id
        and transactions.occurred_at between attacks.started_at and attacks.ended_at
where
    transactions.occurred_at between $start and $end
    and transactions.card_id is not null
    and transactions.merchant_id is not null
    and transactions.is_declined is not true
    and not transactions.is_reversal
    and transactions.amount >= 0
