package fdlimit

import "math"

// Windows has no per-process limit on sockets.
func readLimit() int { return math.MaxInt32 }
