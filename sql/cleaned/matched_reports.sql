-- One row per report and transaction that it may name. Only a reused id can name several.

with reports as (
    select transaction_id as given_id, occurred_at as named_time, is_fraud, known_at, delivery, line
    from raw_labels
    where known_at is not null and is_fraud is not null
),

-- A transaction with a reused id matches both the id that it came with and its own suffixed id.
-- It also matches the ids and times of its clearings, which are what a dispute names.
namesakes as (
    select transaction_id as given_id, transaction_id, occurred_at
    from cleaned_transactions
    where transaction_id in (select reports.given_id from reports)
    union all
    select regexp_replace(transaction_id, $suffix, '') as given_id, transaction_id, occurred_at
    from cleaned_transactions
    where contains(transaction_id, '~') and regexp_matches(transaction_id, $suffix)
    union all
    select given_id_of(clearing_id) as given_id, transaction_id, cleared_at as occurred_at
    from clearings
    where transaction_id is not null
    union all
    select original_id as given_id, transaction_id, cleared_at as occurred_at
    from clearings
    where transaction_id is not null and matched_by is null
),

candidates as (
    select
        reports.*,
        coalesce(namesakes.transaction_id, reports.given_id) as transaction_id,
        min(namesakes.occurred_at) as occurred_at,
        min(abs(epoch(namesakes.occurred_at - reports.named_time))) / 86400 as days_off
    from reports
    left join namesakes on reports.given_id = namesakes.given_id
    group by all
),

-- A report may give only the transaction's day, so all within a day of it are as likely. Without
-- a date, it names one in the 120 days before it, which is how long the card networks allow.
likeliest as (
    select * from candidates
    qualify rank() over (
        partition by delivery, line
        order by
            days_off > 0,
            greatest(days_off, 1),
            occurred_at > known_at,
            occurred_at + interval 120 day < known_at
    ) = 1
)

select
    if(days_off > 14, null, transaction_id) as transaction_id,
    is_fraud,
    known_at,
    delivery,
    line,
    count(*) over (partition by delivery, line) > 1 as is_ambiguous
from likeliest
order by delivery, line, transaction_id
