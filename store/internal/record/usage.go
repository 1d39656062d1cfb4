package record

// UsagePeriodDays is the number of days whose usage shares a Redis key. It is part of the storage format.
const UsagePeriodDays = 32

// MaxUsageCount is the largest value of a tenant's counter for one day.
const MaxUsageCount = 1<<48 - 1
