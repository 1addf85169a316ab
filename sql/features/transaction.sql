-- One row per transaction: what can be said of it without looking at any other row.
--
-- To add a feature, add a column. The comment above it describes it in the warehouse and in an
-- alert's reasons, with the value in place of {}. A column is left out wherever the layout lacks
-- one of its inputs. docs/features.md lists the further lines that a comment may have.

select
    transaction_id,

    -- the amount is {}[, where this card's usual is {card_usual_amount}]
    -- unit: money
    amount::double as amount,
    -- the time of day is {}
    -- unit: hour of the day
    hour(local_time)::tinyint as hour,
    -- it is night (00:00 to 06:59)
    -- if not: it is not night
    hour(local_time) <= 6 as is_night,
    -- it is a Saturday or Sunday
    -- if not: it is a weekday
    isodow(local_time) >= 6 as is_weekend,
    -- it is a reversal
    -- if not: it is no reversal
    is_reversal,
    -- it repeats a purchase made moments before
    -- if not: it repeats no purchase
    is_multi_swipe,

    -- the merchant's category is {}
    -- if missing: the merchant has no category
    category,
    -- the transaction's type is {}
    type,
    -- the entry mode is {}
    -- if missing: the entry mode is not given
    entry_mode,
    -- the condition code is {}
    condition_code,
    -- the merchant's country is {}
    -- if missing: the merchant's country is not given
    merchant_country,
    -- the merchant is in the acquirer's country
    -- if not: the merchant is outside the acquirer's country
    -- title: In the acquirer's country
    merchant_country = acquirer_country as is_acquirer_country,
    -- the card was present
    -- if not: the card was not present
    is_card_present,
    -- the CVV matches
    -- if not: the CVV does not match
    -- if missing: the CVV was not checked
    cvv_matches,
    -- the expiry date matches
    -- if not: the expiry date does not match
    -- if missing: the expiry date was not checked
    expiry_matches,

    -- the amount is {} of the credit limit
    -- unit: share
    -- if missing: the account has no credit limit
    amount / nullif(credit_limit, 0) as amount_to_credit_limit,
    -- the amount is {}× the credit that was left
    amount / if(available_credit < 1, 1, available_credit) as amount_to_available_credit,
    -- the balance is {} of the credit limit
    -- unit: share
    balance / nullif(credit_limit, 0) as credit_in_use,
    -- the account was opened {} days ago
    local_time::date - account_opened_on as days_since_account_opened,
    -- the address was changed {} days ago
    local_time::date - address_changed_on as days_since_address_changed,
    -- the card expires in {} days
    card_expires_on - local_time::date as days_until_expiry,

    -- the merchant is {} km from the cardholder's home
    -- title: Distance from home
    -- if missing: the merchant's place, or the cardholder's home, is not known
    (6371 * acos(round(
        sin(radians(home_latitude)) * sin(radians(merchant_latitude))
        + cos(radians(home_latitude)) * cos(radians(merchant_latitude))
        * cos(radians(merchant_longitude - home_longitude)), 12
    )))::float as km_from_home
from cleaned_transactions
