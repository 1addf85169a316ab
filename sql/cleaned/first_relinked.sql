-- One row: the time of the first transaction whose link or spend may differ from the last load's.

-- The empty select supplies `original_id` to the layouts that have none.
with typed as not materialized (
    select * from cleaned_transactions
    union all by name
    select null::text as original_id
    where false
),

both_loads as (
    select * from links
    union all
    select * from links_before
),

every_link as (
    select transaction_id, purchase_id, count(*) = 1 as is_changed
    from both_loads
    group by transaction_id, purchase_id
),

-- A reversal counts differently once the clearing that it names is known.
rewritten as (
    select transaction_id from typed
    where occurred_at >= $since
    union all
    select transaction_id from typed
    where original_id::text in (select changed_clearings.clearing_id from changed_clearings)
),

touched as (
    select * from every_link
    where is_changed or transaction_id in (select rewritten.transaction_id from rewritten)
),

-- The reversal of a refund changes what the refund's purchase has cost.
affected as (
    select unnest([transaction_id, purchase_id]) as transaction_id from touched
    union all
    select every_link.purchase_id as transaction_id
    from every_link
    semi join touched on every_link.transaction_id = touched.purchase_id
)

select min(cleaned_transactions.occurred_at) as first_at
from cleaned_transactions
semi join affected on cleaned_transactions.transaction_id = affected.transaction_id
