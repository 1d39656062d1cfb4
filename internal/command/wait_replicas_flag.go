package command

import (
	"errors"
	"strconv"
)

// waitReplicasValue is a pflag.Value for store.Config.WaitReplicas, where nil is "auto".
type waitReplicasValue struct{ count **int }

func (waitReplicasValue) Type() string { return "count" }

func (v waitReplicasValue) String() string {
	if *v.count == nil {
		return "auto"
	}
	return strconv.Itoa(**v.count)
}

func (v waitReplicasValue) Set(text string) error {
	if text == "auto" {
		*v.count = nil
		return nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return errors.New("expected auto, or a number of replicas from 0")
	}
	*v.count = &count
	return nil
}
