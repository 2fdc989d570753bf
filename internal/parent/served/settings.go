package served

import (
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/source"
)

// SettingsOf picks out what the drivers go by.
func SettingsOf(s *settings.Settings) *source.Settings {
	return &source.Settings{
		Sources: s.Sources.Sources, Whichever: s.Sources.Whichever, Queues: s.Queues, Weights: s.Weights, MaxWorkers: s.MaxWorkers, Bundle: s.Bundle(), Once: s.Once,
		HandlerWait:  s.HandlerWait,
		ProbeIsGiven: s.Given(settings.WorkerSleep),
		Policy:       s.Policy(), Timeout: s.Timeout, TimeHeadroom: s.TimeHeadroom, StaleTimeout: s.StaleTimeout, Housekeeping: s.Housekeeping,
		Lease: s.Lease, Retain: s.Retain, RetainBuried: s.RetainBuried, Budgets: s.Budgets, Parallel: s.Parallel, Timeouts: s.Timeouts,
		Admission: s.Admission, ProfileWindow: s.ProfileWindow, ProfileTTL: s.ProfileTTL, MaxMemory: s.MaxMemory, MemoryHeadroom: s.MemoryHeadroom,
	}
}

// SettingsWith is the pool's settings as the site's own constants change them.
func (s *Site) SettingsWith(hello php.Hello) (*source.Settings, error) {
	inputs := s.builder.Inputs
	inputs.Constants = hello.Constants
	own, err := settings.Load(inputs)
	if err != nil {
		return nil, err
	}
	return SettingsOf(own), nil
}
