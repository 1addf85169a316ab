-- One row per change of belief about a transaction. Its label at a time is the latest row by then.
-- The review queue shows who spoke last, and so asks `with_repeats` for beliefs that agree too.

with transactions as (
    select
        transaction_id,
        occurred_at,
        is_declined,
        occurred_at + $label_delay as due_at,
        transaction_id in (
            select interventions.transaction_id from interventions
            where interventions.is_held_up
        ) as is_held_up
    from cleaned_transactions
),

-- Of two reports with one date, the one delivered later holds.
reports as (
    select
        reported.transaction_id,
        greatest(reported.known_at, transactions.occurred_at) as counts_from,
        arg_max(reported.is_fraud, (reported.known_at, reported.delivery, reported.line))
            as is_fraud
    from matched_reports as reported
    inner join transactions on reported.transaction_id = transactions.transaction_id
    where not reported.is_ambiguous
    group by all
),

-- A suspect may be a fraud: an ambiguous report names it, or the reports of its days are missing.
suspects as (
    select transaction_id from matched_reports
    where is_ambiguous and is_fraud
    union
    select transactions.transaction_id
    from transactions
    inner join report_gaps
        on transactions.occurred_at between report_gaps.gap_from and report_gaps.gap_until
),

-- A verdict is dated by the wall clock and an answer by the newest transaction, so a later word may
-- have an earlier date. It still replaces the other.
spoken as (
    select * from verdicts
    where undone_at is null
    qualify judged_at = min(judged_at) over (partition by transaction_id order by verdict desc)
),

-- An analyst's verdict, like a cardholder's answer to a challenge, yields to the issuer's own word:
-- a report, or a fraud in the label column.
judged as (
    select
        verdicts.transaction_id,
        greatest(verdicts.judged_at, transactions.occurred_at) as counts_from,
        arg_max(verdicts.is_fraud, verdicts.verdict) as is_fraud,
        arg_max(verdicts.source, verdicts.verdict) as source
    from spoken as verdicts
    inner join transactions on verdicts.transaction_id = transactions.transaction_id
    anti join reports
        on
            verdicts.transaction_id = reports.transaction_id
            and greatest(verdicts.judged_at, transactions.occurred_at) >= reports.counts_from
    anti join label_columns
        on
            verdicts.transaction_id = label_columns.transaction_id
            and label_columns.is_fraud
            and greatest(verdicts.judged_at, transactions.occurred_at) >= transactions.due_at
    group by all
),

-- A statement is what someone has said of a transaction: a report or a verdict.
statements as (
    select *, 'report' as source from reports
    union all
    select * from judged
),

-- The default label holds once the delay has passed, unless a report or a verdict came first.
-- A missing report means genuine ("silence") only within the period that the reports cover, and
-- only for an approved payment, since nobody disputes a decline. Nor is a payment that the service
-- has held up shown to be genuine by a label column.
by_default as (
    select
        transactions.transaction_id,
        coalesce(label_columns.is_fraud, false) as is_fraud,
        transactions.due_at as known_at,
        if(label_columns.is_fraud is null, 'silence', 'label column') as source
    from transactions
    left join label_columns on transactions.transaction_id = label_columns.transaction_id
    anti join statements
        on
            transactions.transaction_id = statements.transaction_id
            and transactions.due_at >= statements.counts_from
            and (statements.source = 'report' or label_columns.is_fraud is not true)
    left join suspects on transactions.transaction_id = suspects.transaction_id
    where
        label_columns.is_fraud
        or not transactions.is_held_up and (
            label_columns.is_fraud is not null
            or transactions.occurred_at >= $silence_from::timestamp
            and transactions.occurred_at <= $silence_until::timestamp
            and suspects.transaction_id is null
            and not transactions.is_declined
        )
),

beliefs as (
    select * from by_default
    union all by name
    select transaction_id, is_fraud, counts_from as known_at, source from statements
),

-- Only a transaction with a statement can have a second belief, so only those are sorted.
changes as (
    select * from beliefs
    where transaction_id not in (select statements.transaction_id from statements)
    union all
    select * from beliefs
    where transaction_id in (select statements.transaction_id from statements)
    qualify
        is_fraud is distinct from lag(is_fraud) over (partition by transaction_id order by known_at)
        or $with_repeats
)

select * from changes
order by known_at, transaction_id
