-- One row per day and delivered column: the share of rows without a value.

with delivered as (
    select
        local_time::date as day,
        * exclude (
            is_declined, settled_amount, local_time, is_reversal, reverses_id, repeats_purchase,
            is_multi_swipe
        )
    from cleaned_transactions
),

shares as (
    select day, avg((columns(* exclude (day)) is null)::int)
    from delivered
    group by day
),

listed as (
    unpivot shares on columns(* exclude (day)) into name column_name value null_share
)

-- A column that never has a value, such as the card in a layout without one, says nothing.
select * from listed
qualify min(null_share) over (partition by column_name) < 1
order by day, column_name
