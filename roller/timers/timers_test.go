package timers_test

import (
	"testing"
	"testing/synctest"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/roller/timers"
)

func TestReadsComeSoonerWhenBusyOrWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := timers.NewReads(32 * time.Second)
		if !reads.Due(false) || reads.Complete() {
			t.Fatal("the first reading is not due")
		}
		for _, c := range []struct {
			failed, busy, wanted bool
			want                 time.Duration
		}{
			{want: 32 * time.Second},
			{busy: true, want: 5 * time.Second},
			{wanted: true, want: time.Second},
			{failed: true, wanted: true, want: 2 * time.Second},
			{failed: true, wanted: true, want: 4 * time.Second},
			{wanted: true, want: time.Second},
			{failed: true, want: 2 * time.Second},
		} {
			reads.Busy = c.busy
			reads.Done(true, c.failed)
			if got := time.Until(reads.Next(c.wanted)); got != c.want || reads.Complete() == c.failed {
				t.Errorf("%+v: the next reading is in %s", c, got)
			}
		}
	})
}

func TestPartialReadingsPutOffNoWholeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := timers.NewReads(32 * time.Second)
		reads.Done(true, false)
		time.Sleep(30 * time.Second)
		reads.Done(false, false)
		for _, reads.Busy = range []bool{true, false} {
			if got := time.Until(reads.Next(false)); got != 2*time.Second || reads.WholeDue() {
				t.Errorf("busy %t: the next reading is in %s", reads.Busy, got)
			}
		}
		time.Sleep(2 * time.Second)
		if !reads.WholeDue() {
			t.Error("an interval has passed without a whole reading")
		}
	})
}

func TestAFailureStandsUntilALaterPlanWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retries, why := timers.NewRetries(8*time.Second), reason.CallFailed.Because("denied")
		fail := func() time.Duration { return time.Until(retries.Failed("asg/a", why, true)) }
		if first, second := fail(), fail(); first != time.Second || second != time.Second {
			t.Fatalf("two failures in one pause give %s and %s", first, second)
		}
		retries.Clear("asg/a", time.Now(), true)
		if !retries.ShutOut("asg/a") || retries.ShutOut("asg/b") {
			t.Fatal("only the group that failed should be shut out")
		}
		time.Sleep(time.Second)
		if retries.ShutOut("asg/a") || retries.All()["asg/a"].Reason != why {
			t.Fatal("after the pause, the group should go on and the reason stay")
		}
		retries.Clear("asg/a", time.Now(), false)
		if got := fail(); got != 2*time.Second {
			t.Fatalf("without a write that worked, the next pause is %s", got)
		}
		time.Sleep(2 * time.Second)
		retries.Clear("asg/a", time.Now(), true)
		if left, got := len(retries.All()), fail(); left != 0 || got != time.Second {
			t.Fatalf("after a write that worked, %d failures stand and the next pause is %s", left, got)
		}
	})
}

func TestOnlyAWatchfulSleeperWakesForAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for watchful, want := range map[bool]time.Duration{true: time.Second, false: time.Minute} {
			changed, began := timers.NewSignal(), time.Now()
			next := timers.Schedule{Rest: time.Second, At: began.Add(time.Hour), Watchful: watchful}
			next.NoLaterThan(time.Time{})
			next.NoLaterThan(began.Add(time.Minute))
			changed.Raise()
			changed.Raise()
			next.Sleep(t.Context(), changed, timers.NewSignal())
			if got := time.Since(began).Truncate(time.Second); got != want {
				t.Errorf("watchful %t: slept for %s, want %s", watchful, got, want)
			}
		}
	})
}
