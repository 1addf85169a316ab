-- One row per change of belief about a transaction. Its label at a time is the latest row by then.

with transactions as (
    select transaction_id, occurred_at, occurred_at + $label_delay as due_at
    from cleaned_transactions
),

label_columns as (
    select transaction_id, arg_max(is_fraud, (delivery, line)) as is_fraud
    from raw_labels
    where known_at is null
    group by transaction_id
),

-- Of two reports with one date, the one delivered later holds.
reports as (
    select
        raw_labels.transaction_id,
        greatest(raw_labels.known_at, transactions.occurred_at) as counts_from,
        arg_max(
            raw_labels.is_fraud, (raw_labels.known_at, raw_labels.delivery, raw_labels.line)
        ) as is_fraud
    from raw_labels
    inner join transactions on raw_labels.transaction_id = transactions.transaction_id
    where raw_labels.known_at is not null and raw_labels.is_fraud is not null
    group by all
),

-- Silence says nothing past now, nor past the newest report: the feed may have stalled.
silence as (
    select
        least(max(raw_labels.known_at), (select max(t.occurred_at) from transactions as t))
            as reaches_at
    from raw_labels
    having max(raw_labels.known_at) is not null
),

-- What holds once the delay has passed, unless a report came first.
by_default as (
    select
        transactions.transaction_id,
        coalesce(label_columns.is_fraud, false) as is_fraud,
        transactions.due_at as known_at,
        if(label_columns.is_fraud is null, 'silence', 'label column') as source
    from transactions
    left join label_columns on transactions.transaction_id = label_columns.transaction_id
    anti join reports
        on
            transactions.transaction_id = reports.transaction_id
            and transactions.due_at >= reports.counts_from
    where
        label_columns.is_fraud is not null
        or transactions.due_at <= (select silence.reaches_at from silence)
),

beliefs as (
    select * from by_default
    union all by name
    select transaction_id, is_fraud, counts_from as known_at, 'report' as source from reports
),

-- Only a reported transaction can have a second belief, so only those are sorted.
changes as (
    select * from beliefs
    where transaction_id not in (select reports.transaction_id from reports)
    union all
    select * from beliefs
    where transaction_id in (select reports.transaction_id from reports)
    qualify
        is_fraud is distinct from lag(is_fraud) over (partition by transaction_id order by known_at)
)

select * from changes
order by known_at, transaction_id
