package chaos

import "time"

// A Kind is a kind of fault.
type Kind string

// The faults of the Redis server.
const (
	RedisDown     Kind = "Redis stops, and comes back with its data"
	RedisEmpty    Kind = "Redis is killed, and comes back empty"
	RedisRecent   Kind = "Redis is killed, and comes back from a recent snapshot"
	RedisPresale  Kind = "Redis is killed, and comes back from a snapshot of before the sale"
	RedisFlushed  Kind = "Redis is flushed"
	RedisFrozen   Kind = "Redis is frozen"
	RedisFailover Kind = "Redis's address moves to a standby that lags"
	RedisSentinel Kind = "Sentinel promotes a standby that lags"
	RedisFull     Kind = "Redis is over maxmemory"
	RedisNoClient Kind = "Redis forbids the CLIENT command"
)

// What a busy machine does to Redis. These are never drawn, only noted.
const (
	RedisLagged  Kind = "the machine makes Redis too slow for the limits"
	RedisStalled Kind = "the machine stalls Redis"
)

// The faults of the network between the replicas and Redis.
const (
	LinksSlow Kind = "Redis answers late, in pulses"
	LinksCut  Kind = "connections to Redis are cut, and answers lost"
	LinkDown  Kind = "a replica is cut off from Redis"
)

// The faults of the replicas.
const (
	ReplicaKilled    Kind = "a replica is killed"
	ReplicaRestarted Kind = "a replica restarts gracefully during an order"
	ReplicasRolled   Kind = "all replicas restart, one by one"
	ReplicaThrottled Kind = "a replica is paused, in pulses"
)

// What the operator does.
const (
	RoomsPaused  Kind = "the operator pauses the rooms"
	RoomsClosed  Kind = "the operator closes the rooms"
	RoomsOpened  Kind = "the operator opens the rooms at a rate"
	RoomsResized Kind = "the operator sets the capacity"
	FileReloaded Kind = "the operator reloads the file"
	FileBroken   Kind = "the file on disk is bad"
	KeysRotated  Kind = "the operator rotates the keys"
)

// The faults of what lies behind the fleet.
const (
	OriginFailing   Kind = "the origin fails"
	OriginSlow      Kind = "the origin is slow"
	OriginMisspells Kind = "the origin forbids caching with semicolons"
	GuardBlind      Kind = "a guard stops admission, and then its exporter dies"
	KafkaKilled     Kind = "Kafka is killed"
	DrainKilled     Kind = "the drain is killed"
)

// A Fault was injected between Began and Injected, and was in force until Lifting.
// By Ended it was gone, though the fleet may not have recovered yet.
type Fault struct {
	Kind                            Kind
	Began, Injected, Lifting, Ended time.Duration
	Slot                            int // the one that it hit, if it hit just one
}

func (k Kind) staged() bool { return k != RedisLagged && k != RedisStalled }

// redisChanges returns how often a fault makes Redis go down, come back, or lose its data.
// Coming back empty counts as one change, since it can refill a bucket only once. A fault
// that comes in pulses counts as one outage.
func (k Kind) redisChanges() int {
	switch k {
	case RedisFlushed:
		return 1
	case RedisDown, RedisEmpty, RedisRecent, RedisPresale, RedisFrozen, RedisFailover, RedisSentinel,
		RedisFull, RedisNoClient, RedisLagged, RedisStalled, LinksSlow, LinksCut, LinkDown:
		return 2
	}
	return 0
}

// losesData reports whether Redis forgets what it has acknowledged.
func (k Kind) losesData() bool {
	switch k {
	case RedisEmpty, RedisRecent, RedisPresale, RedisFlushed, RedisFailover, RedisSentinel:
		return true
	}
	return false
}

// silencesRedis reports whether no replica gets any answer from Redis while the fault is in force.
func (k Kind) silencesRedis() bool {
	switch k {
	case RedisDown, RedisEmpty, RedisRecent, RedisPresale, RedisFrozen, RedisFailover:
		return true
	}
	return false
}

// lasts reports whether a fault is a state that may go on for days, in which the line has to move.
func (k Kind) lasts() bool { return k == RedisFull || k == RedisNoClient }
