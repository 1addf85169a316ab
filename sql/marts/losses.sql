-- One row per month: what was spent, and how much of it was fraud.

with months as (
    select
        month,
        sum(columns(* exclude (month, channel, category, merchant_country, is_complete))),
        bool_and(is_complete) as are_labels_in,
        bool_or(is_complete or frauds > 0) as has_labels
    from loss_details
    group by month
)

-- A month that no report covers has no rate, where 0 would say that it had no fraud.
select
    month,
    spend,
    fraud_amount,
    if(has_labels and spend > 0, 10000 * fraud_amount / spend, null) as basis_points,
    (are_labels_in and last_day(month) <= $last_whole_day::date) is true as is_complete,
    frauds::bigint as frauds,
    attempts::bigint as attempts,
    approvals / nullif(attempts, 0) as approval_rate,
    settled_amount,
    scored_loss,
    flagged_loss,
    flagged_in_time_loss
from months
order by month
