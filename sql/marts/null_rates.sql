-- One row per day and delivered column: the share of rows without a value.

-- A column that never has a value, such as the card in a layout without one, says nothing.
select * from daily_nulls
qualify min(null_share) over (partition by column_name) < 1
order by day, column_name
