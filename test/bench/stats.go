package main

import (
	"cmp"
	"slices"
)

// percentile returns the smallest value that at least p percent of the values do not exceed.
func percentile[T cmp.Ordered](values []T, p int) T {
	rank := (len(values)*p + 99) / 100
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

func median[T cmp.Ordered](values []T) T { return percentile(values, 50) }

// medianOf returns the median of one metric over several runs.
func medianOf[Run any, T cmp.Ordered](runs []Run, value func(Run) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = value(run)
	}
	return median(values)
}
