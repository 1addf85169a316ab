-- One row per day from $start on and delivered column: the share of rows without a value.

with delivered as (
    select
        local_time::date as day,
        * exclude (
            is_declined, settled_amount, local_time, is_reversal, reverses_id, repeats_purchase,
            is_multi_swipe
        )
    from cleaned_transactions
    where occurred_at >= $start
),

shares as (
    select day, avg((columns(* exclude (day)) is null)::int)
    from delivered
    group by day
),

listed as (
    unpivot shares on columns(* exclude (day)) into name column_name value null_share
)

select * from listed
order by day, column_name
