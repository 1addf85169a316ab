-- One row per kept transaction of a window, with the number of rows that it stands for.

-- A row whose label has changed was a fraud at some time, and is kept too.
with weighted as (
    select
        *,
        if(
            is_fraud or earlier_labels is not null or occurred_at >= $whole_from, 1, $one_in
        )::double as weight
    from training_set
    where occurred_at >= $start and occurred_at < $end
)

select * from weighted
where hash(transaction_id) % weight::ubigint = 0
order by occurred_at, transaction_id
