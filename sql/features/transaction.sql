-- One row per transaction: what can be said of it without looking at any other row.
--
-- To add a feature, add a column. The comment above it describes it in the warehouse and in an
-- alert's reasons, with the value in place of {}. A column is left out wherever the layout lacks
-- one of its inputs.

select
    transaction_id,

    -- the amount is {}
    amount::double as amount,
    -- the hour of the day is {}
    hour(local_time)::tinyint as hour,
    -- at night (00:00 to 06:59)
    hour(local_time) <= 6 as is_night,
    -- on a Saturday or Sunday
    isodow(local_time) >= 6 as is_weekend,
    -- a reversal
    is_reversal,
    -- a repeat of a purchase made moments before
    is_multi_swipe,

    -- the merchant's category is {}
    category,
    -- the transaction's type is {}
    type,
    -- the entry mode is {}
    entry_mode,
    -- the condition code is {}
    condition_code,
    -- the merchant's country is {}
    merchant_country,
    -- the merchant is in the acquirer's country
    merchant_country = acquirer_country as is_acquirer_country,
    -- the card was present
    is_card_present,
    -- the CVV matches
    cvv_matches,
    -- the expiry date matches
    expiry_matches,

    -- the amount is {}× the credit limit
    amount / nullif(credit_limit, 0) as amount_to_credit_limit,
    -- the amount is {}× the credit that was left
    amount / if(available_credit < 1, 1, available_credit) as amount_to_available_credit,
    -- the balance is {}× the credit limit
    balance / nullif(credit_limit, 0) as credit_in_use,
    -- the account was opened {} days ago
    local_time::date - account_opened_on as days_since_account_opened,
    -- the address was changed {} days ago
    local_time::date - address_changed_on as days_since_address_changed,
    -- the card expires in {} days
    card_expires_on - local_time::date as days_until_expiry,

    -- the merchant is {} km from the cardholder's home
    (6371 * acos(round(
        sin(radians(home_latitude)) * sin(radians(merchant_latitude))
        + cos(radians(home_latitude)) * cos(radians(merchant_latitude))
        * cos(radians(merchant_longitude - home_longitude)), 12
    )))::float as km_from_home
from cleaned_transactions
