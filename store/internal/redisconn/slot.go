package redisconn

// SlotCount is the number of hash slots in Redis Cluster.
const SlotCount = 16384

// HashSlot returns the slot of a hash tag. The hash is CRC-16/XMODEM, which go-redis does not export.
func HashSlot(tag string) int {
	var crc uint16
	for _, b := range []byte(tag) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc) % SlotCount
}
