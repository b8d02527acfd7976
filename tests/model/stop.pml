/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How sampling ends, on two CPUs. CPU 0 serves requests and runs the unload hook; CPU 1 may sleep,
 * go offline and come back. The struct sampled_cpu that is followed is that of either.
 *
 * That sampling ends is checked with a bound: a sample is taken only while the check timer
 * watches, and that timer fires MOST_CHECKS times at most once the agent is gone.
 */

#define FAULT_NO_GRACE_PERIOD   1 /* session_abandon() frees at once. */
#define FAULT_NO_HANDLER_WAIT   2 /* session_close() sends no last IPI. */
#define FAULT_TIMER_NOT_KILLED  3
#define FAULT_NO_DISARM         4 /* The unload hook trusts that the sources rest. */
#define FAULT_NMI_LEFT_HOOKED   5
#define FAULT_NO_RCU_BARRIER    6 /* In Xen's free_payload(). */
#define FAULT_NOT_CLEARED       7
#define FAULT_MAPPING_UNCOUNTED 8 /* The pages are freed under the agent. */
#define FAULT_TIMER_STAYS_AWAY  9 /* check_cpu() does not send its timer home. */
#define FAULT_FLAG_CLEARED_LATE 10 /* session_stop() clears `sampling` after its IPI. */
#define FAULT_OFFLINE_TIMER_DUE 11 /* It leaves an offline CPU's timer source, which goes on. */

#include "fault.pml"

#define MOST_CHECKS 3

mtype = { xen, on_nmi, masked, disarm, start_this_cpu, stop_this_cpu, wait_for_handlers };

/* Xen. */
bit home; /* The sampled CPU. */
bool online = true, asleep, parked, may_go_offline = true; /* CPU 1. */
bool in_irq, in_nmi, irqs_off, softirq_pending, nmi_pending, tasklet; /* The sampled CPU. */
mtype ipi, nmi_callback = on_nmi;
bool hooked = true, patching, unloaded;
bool rcu_queued, rcu_started, rcu_awaits_cpu1;

typedef timer {
    bool armed, killed;
    bit place;
    byte executing
};
timer check_timer, source_timer;

/* The sampler. */
bool session = true, published = true, started, sampling, disarmed;
bool running;      /* struct timer_source */
bool claimed;      /* struct nmi_sources */
bool staged;

/* The ring's pages. */
byte references = 2; /* The sampler's, and the agent's mapping. */
bool mapped = true, holds_samples, cleared;

/* For the assertions. */
bool freed, stop_begun, stop_returned;
byte page_frees, checks_without_agent;

#define home_is_online (home == 0 || online)
#define in_payload     assert(!unloaded)
#define use_sampled    assert(!unloaded && !freed)

inline put_page()
{
    assert(references > 0);
    references--;
    if
    :: references == 0 || (fault == FAULT_MAPPING_UNCOUNTED && freed) ->
        page_frees++;
        assert(page_frees == 1 && !holds_samples && !mapped)
    :: else
    fi
}

inline free_cpu()
{
    use_sampled;
    assert(!check_timer.armed && !source_timer.armed);
    cleared = true; /* shared_pages_free() */
    holds_samples = holds_samples && fault == FAULT_NOT_CLEARED;
    freed = true;
    put_page()
}

inline set_timer(t)
{
    t.armed = !t.killed
}

inline kill_timer(t)
{
    d_step { t.killed = true; t.armed = false }
    t.executing == 0
}

inline stage_sample()
{
    assert(!stop_returned);
    assert(stop_begun || (sampling && (check_timer.armed || check_timer.executing)) || irqs_off);
    staged = true;
    softirq_pending = true
}

inline nmi_sources_stop()
{
    if
    :: claimed -> nmi_pending = true /* One may be on its way. */
    :: true
    fi;
    claimed = false
}

inline timer_source_start()
{
    running = true;
    set_timer(source_timer)
}

inline timer_source_stop()
{
    running = false;
    source_timer.armed = false
}

inline stop_here() /* stop_this_cpu() */
{
    use_sampled;
    sampling = false;
    nmi_sources_stop();
    timer_source_stop();
    softirq_pending = true
}

#define nmi_must_rest (tasklet || nmi_callback != on_nmi)

proctype nmi()
{
end:
    do
    :: atomic { home_is_online && (claimed || nmi_pending) -> nmi_pending = false; in_nmi = true }
       if
       :: atomic { nmi_callback == on_nmi && published -> in_payload }
          atomic { /* nmi_sources_serve() */
              use_sampled;
              if
              :: claimed -> stage_sample()
              :: else
              fi;
              in_nmi = false
          }
       :: atomic { nmi_callback == on_nmi && !published -> in_payload; in_nmi = false }
       :: atomic { nmi_callback == disarm && published -> in_payload }
          atomic { use_sampled; nmi_sources_stop(); disarmed = true; in_nmi = false }
       :: atomic { else -> in_nmi = false }
       fi
    od
}

#define takes_interrupts (home_is_online && !irqs_off)

proctype interrupt() provided (!in_nmi)
{
end:
    do
    :: atomic { takes_interrupts && hooked && published -> in_payload; in_irq = true }
       atomic { /* on_apic_timer() */
           use_sampled;
           if
           :: running && (source_timer.place == home || fault == FAULT_OFFLINE_TIMER_DUE) ->
               stage_sample();
               set_timer(source_timer)
           :: true
           fi;
           in_irq = false
       }
    :: atomic {
           takes_interrupts && ipi == start_this_cpu ->
           use_sampled;
           claimed = !nmi_must_rest;
           sampling = true;
           timer_source_start();
           set_timer(check_timer);
           ipi = 0
       }
    :: atomic { takes_interrupts && ipi == stop_this_cpu -> stop_here(); ipi = 0 }
    :: atomic { takes_interrupts && ipi == wait_for_handlers -> ipi = 0 }
    od
}

inline call_home(function) /* on_sampled_cpus(), on_each_cpu() */
{
    ipi = (home_is_online -> function : 0);
    ipi == 0
}

inline session_stop()
{
    d_step { stop_begun = true; sampling = sampling && fault == FAULT_FLAG_CLEARED_LATE }
    call_home(stop_this_cpu);
    d_step {
        sampling = false;
        if
        :: fault == FAULT_OFFLINE_TIMER_DUE
        :: else -> timer_source_stop()
        fi;
        stop_returned = true
    }
}

inline session_abandon()
{
    if
    :: fault == FAULT_TIMER_NOT_KILLED
    :: else -> kill_timer(check_timer)
    fi;
    kill_timer(source_timer);
    d_step {
        published = false;
        session = false;
        if
        :: fault == FAULT_NO_GRACE_PERIOD -> free_cpu()
        :: else -> rcu_queued = true
        fi
    }
}

inline nmi_before_scheduling()
{
    if
    :: atomic { published && sampling && nmi_must_rest == claimed -> irqs_off = true }
       atomic {
           use_sampled;
           if
           :: claimed -> nmi_sources_stop()
           :: else -> claimed = true
           fi;
           irqs_off = false
       }
    :: else
    fi
}

inline check_cpu(cpu)
{
    if
    :: atomic { !sampling -> use_sampled }
    :: else ->
        d_step {
            use_sampled;
            set_timer(check_timer);
            checks_without_agent = (!mapped && home_is_online -> checks_without_agent + 1 : 0);
            assert(checks_without_agent <= MOST_CHECKS)
        }
        if
        :: atomic {
               cpu != home ->
               use_sampled;
               if
               :: home_is_online && fault != FAULT_TIMER_STAYS_AWAY -> check_timer.place = home
               :: else
               fi
           }
        :: atomic { cpu == home && published && sampling -> irqs_off = true }
           atomic { /* check_this_cpu() */
               use_sampled;
               if
               :: references == 1 -> stop_here()
               :: else ->
                   if
                   :: nmi_must_rest -> nmi_sources_stop()
                   :: else
                   fi;
                   if /* timer_source_check() */
                   :: source_timer.place != home -> source_timer.place = home; timer_source_start()
                   :: else
                   fi
               fi;
               irqs_off = false
           }
        :: else
        fi
    fi
}

inline on_expiry(cpu)
{
    use_sampled;
    if
    :: cpu == home && running -> set_timer(source_timer)
    :: else
    fi
}

/* Xen's check_for_livepatch_work(), around unload(). */
inline revert()
{
    d_step { patching = true; nmi_callback = masked }
    atomic { (parked || !online) && !in_irq -> irqs_off = true }
    if /* nmi_leave_saved_slot() */
    :: session && fault != FAULT_NO_DISARM && home == 0 -> atomic { nmi_sources_stop() }
    :: session && fault != FAULT_NO_DISARM && home == 1 && online ->
        d_step { nmi_callback = disarm; nmi_pending = true }
        atomic { disarmed -> nmi_callback = masked }
    :: else
    fi;
    if
    :: session -> session_abandon()
    :: else
    fi;
    d_step {
        hooked = false; /* control_unhook(), hooks_remove() */
        stop_returned = true;
        nmi_callback = (fault == FAULT_NMI_LEFT_HOOKED -> on_nmi : xen);
        patching = false;
        irqs_off = false
    }
}

#define awake(cpu) (cpu == 0 || (online && !asleep))

/* Each turn of the loop is a softirq, a hypercall or a tasklet; between them RCU may go on. */
inline processor(cpu)
{
end:
    do
    :: atomic { awake(cpu) && cpu == home && hooked && softirq_pending -> softirq_pending = false }
       if /* on_softirq() */
       :: published ->
           d_step { /* deliver() */
               use_sampled;
               assert(!(staged && cleared));
               holds_samples = holds_samples || staged;
               staged = false
           }
       :: else -> in_payload
       fi
    :: awake(cpu) && cpu == home && hooked && published -> nmi_before_scheduling() /* on_schedule() */
    :: atomic {
           awake(cpu) && check_timer.armed && check_timer.place == cpu ->
           check_timer.armed = false;
           check_timer.executing++
       }
       check_cpu(cpu);
       check_timer.executing--
    :: atomic {
           awake(cpu) && source_timer.armed && source_timer.place == cpu ->
           source_timer.armed = false;
           source_timer.executing++
       }
       atomic { on_expiry(cpu); source_timer.executing-- }

    :: atomic { cpu == 0 && hooked && session && !started && !stop_begun -> started = true }
       call_home(start_this_cpu) /* session_start() */
    :: cpu == 0 && hooked && session ->
       session_stop();
       if
       :: true
       :: true -> /* session_close() */
          session_abandon();
          if
          :: fault == FAULT_NO_HANDLER_WAIT
          :: else -> call_home(wait_for_handlers)
          fi
       fi
    :: cpu == 0 && hooked -> revert()
    :: d_step { /* Xen's free_payload() */
           cpu == 0 && !hooked && !unloaded && !parked && !in_nmi &&
           (!rcu_queued || fault == FAULT_NO_RCU_BARRIER) -> unloaded = true
       }
    :: d_step { /* A grace period leaves out a CPU that sleeps. */
           cpu == 0 && rcu_queued && !rcu_started ->
           rcu_started = true;
           rcu_awaits_cpu1 = online && !asleep
       }
    :: d_step {
           cpu == 0 && rcu_queued && rcu_started && !rcu_awaits_cpu1 ->
           rcu_queued = false;
           free_cpu()
       }

    /* cpu_down() needs both CPUs. It moves the timers, and masks the sources' interrupts. */
    :: atomic {
           cpu == 0 && may_go_offline && asleep && !(home == 1 && (in_irq || in_nmi)) ->
           may_go_offline = false;
           online = false;
           check_timer.place = 0;
           source_timer.place = 0;
           claimed = claimed && home == 0
       }

    :: d_step { cpu == 1 && awake(cpu) && rcu_awaits_cpu1 -> rcu_awaits_cpu1 = false }
    :: atomic { cpu == 1 && awake(cpu) && !rcu_awaits_cpu1 -> asleep = true }
    :: atomic { cpu == 1 && online && asleep -> asleep = false }
    :: atomic { cpu == 1 && awake(cpu) && patching -> parked = true }
       atomic { !patching -> parked = false }
    od
}

proctype cpu0() provided (home != 0 || !(in_irq || in_nmi))
{
    processor(0)
}

proctype cpu1() provided (home != 1 || !(in_irq || in_nmi))
{
    processor(1)
}

proctype world()
{
end:
    do
    :: d_step { mapped -> mapped = false; put_page() } /* The agent unmaps, or dies. */
    :: d_step { !online && !patching -> online = true } /* cpu_up(), from a CPU that is not shown. */
    :: tasklet = !tasklet
    :: d_step {
           unloaded && !mapped ->
           assert(freed && page_frees == 1); /* Nothing leaks, */
           assert(!claimed)                  /* and the hardware is given back. */
       }
    od
}

init {
    atomic {
        read_fault();
        if
        :: home = 0
        :: home = 1
        fi;
        check_timer.place = home;
        source_timer.place = home;
        run nmi(); run interrupt(); run cpu0(); run cpu1(); run world()
    }
}
