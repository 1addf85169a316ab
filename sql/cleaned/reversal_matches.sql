-- One row per reversal on a known card, with the transaction that it reverses, if any.

with movements as (
    select transaction_id, occurred_at, card_id, merchant_id, abs(amount) as size, is_reversal
    from cleaned_transactions
),

-- Reversals pair off with transactions as closing brackets do with opening ones: a transaction
-- goes one level down, and the next reversal at that level is its own.
levels as (
    select
        *,
        is_reversal::int + sum(if(is_reversal, -1, 1)) over (
            partition by card_id, merchant_id, size
            order by occurred_at, is_reversal, transaction_id
            rows unbounded preceding
        ) as level
    from movements
    where (card_id, size) in (
        select reversals.card_id, reversals.size
        from movements as reversals
        where reversals.is_reversal
    )
),

matches as (
    select
        transaction_id,
        lag(transaction_id) over (
            partition by card_id, merchant_id, size, level
            order by occurred_at, is_reversal, transaction_id
        ) as reverses_id
    from levels
    where card_id is not null
    qualify is_reversal
)

select * from matches
