-- One row per column of the cleaned transactions.

select
    column_name,
    column_type,
    null_percentage::double / 100 as null_share,
    approx_unique as distinct_values,
    min as smallest,
    max as largest
from query('summarize cleaned_transactions')
