-- One row per attempt to pay from $start to $end in which a card's details could be stolen.

select
    transactions.card_id,
    transactions.merchant_id,
    transactions.occurred_at,
    date_diff('day', $start, transactions.occurred_at)::int as day,
    transactions.is_declined is not true as is_approved
from cleaned_transactions as transactions
-- A card that passes a test is abused next, though the merchant has leaked nothing.
anti join attack_attempts on transactions.transaction_id = attack_attempts.transaction_id
where
    transactions.occurred_at between $start and $end
    and transactions.card_id is not null
    and transactions.merchant_id is not null
    and not transactions.is_reversal
    and transactions.amount >= 0
