-- One row per transaction that a model was evaluated on, with what its results are split by.

with first_seen as (
    select card_id, min(occurred_at) as first_at
    from cleaned_transactions
    group by card_id
),

-- The empty select supplies `category` to the layouts that have none.
transactions as (
    select * from cleaned_transactions
    where occurred_at >= $as_of
    union all by name
    select null::text as category
    where false
)

select
    evaluation_scores.*,
    first_seen.first_at >= $as_of as is_new_card,
    transactions.category
from evaluation_scores
inner join transactions on evaluation_scores.transaction_id = transactions.transaction_id
left join first_seen on evaluation_scores.card_id = first_seen.card_id
where evaluation_scores.model_version = $version
