/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One CPU's ring: an interrupt and an NMI fill the stages, the softirq produces, and the agent
 * consumes on another CPU.
 *
 * Memory is x86's: a CPU's stores wait in a queue and reach the other CPU in order. Beyond that
 * only the compiler reorders, so each MOVED_ fault makes the move that one barrier forbids.
 *
 * A sample is two slots that both hold its number. One record stands for all of the context.
 */

#define SLOTS   5
#define ENTRIES 2 /* STAGE_ENTRIES */
#define SAMPLES 3

/* What else dom0 may write to the tail, once. One that frees unread slots spoils the reader. */
#define TAIL_IMPOSSIBLE 1
#define TAIL_ANY        2

#define FAULT_DROPS_UNSEEN       1  /* produce_stage() ignores what the stage dropped. */
#define FAULT_MOVED_POP          2  /* No barrier in stage_pop(). */
#define FAULT_MOVED_HEAD         3  /* No (A). */
#define FAULT_MOVED_COPY         4  /* No (B). */
#define FAULT_MOVED_TAIL         5  /* No (C). */
#define FAULT_MOVED_STATE        6  /* No first barrier in ring_publish(). */
#define FAULT_MOVED_ERASE        7  /* No second one. */
#define FAULT_ONE_STAGE          8  /* The NMI shares the interrupt's. */
#define FAULT_CONTEXT_AFTER_LOSS 9  /* A lost sample's context counts as written. */
#define FAULT_STATE_READ_LATE    10 /* deliver() reads ring_state after producing. */
#define FAULT_TAIL_TRUSTED       11
#define FAULT_TAIL_AS_POSITION   12 /* Writes start from where the tail points. */

#include "fault.pml"

#define IRQ 0
#define NMI 1

#define LIVE    0
#define STOPPED 1
#define CLOSED  2

#define CONTEXT 16
#define LOST    32
#define SAMPLE  48
#define BODY    64
#define kind(slot)  ((slot) & 240)
#define value(slot) ((slot) & 15)

/* Shared memory: the slots, then the header. */
#define HEAD        SLOTS
#define STATE       (SLOTS + 1)
#define TAKEN_COUNT (SLOTS + 2)
#define LOST_COUNT  (SLOTS + 3)
byte memory[SLOTS + 4];
byte tail;
chan stores = [1] of { byte, byte };

typedef stage {
    byte head, tail, taken, dropped, dropped_seen;
    byte number[ENTRIES];
    bit owner[ENTRIES]
};
stage stages[2];

bool in_irq, softirq_pending;

/*
 * Interrupts touch only the stages, and the other CPU only the ring. So nothing is missed if the
 * former wait while the softirq is writing, and the latter while an interrupt runs.
 */
bool writing;

byte ring_state, tails;

/* The truth, for the assertions. */
byte numbers, delivered_set;
bit true_owner[SAMPLES + 1];

#define reader_is_safe (tails != TAIL_ANY)

proctype store_queue() provided (!in_irq)
{
    byte address, content;
end:
    do
    :: d_step { stores ? address, content; memory[address] = content; address = 0; content = 0 }
    od
}

/* take_sample() and stage_sample(). */
inline take_sample(s)
{
    d_step { /* stage_begin() */
        s.taken++;
        at = s.head;
        is_full = s.head - s.tail == ENTRIES;
        s.dropped = s.dropped + is_full
    }
    if
    :: is_full
    :: d_step {
            !is_full ->
            s.number[at % ENTRIES] = number;
            s.owner[at % ENTRIES] = true_owner[number]
        }
        s.head++ /* stage_commit() */
    fi
}

inline begin_sample()
{
    numbers++;
    number = numbers;
    if
    :: number < SAMPLES -> true_owner[number] = 0
    :: number > 1 -> true_owner[number] = 1
    fi
}

proctype interrupt() provided (!writing)
{
    byte number, at;
    bool is_full;
end:
    do
    :: atomic { ring_state == LIVE && numbers < SAMPLES -> in_irq = true; begin_sample() }
       take_sample(stages[IRQ]);
       d_step { softirq_pending = true; in_irq = false; number = 0; at = 0; is_full = false }
    :: d_step { /* stop_this_cpu() */
           ring_state == LIVE ->
           ring_state = STOPPED;
           softirq_pending = true
       }
    od
}

/* Nothing on its CPU can interrupt it. */
proctype nmi() provided (!writing)
{
    byte number, at;
    bool is_full;
end:
    do
    :: atomic {
           ring_state == LIVE && numbers < SAMPLES ->
           begin_sample();
           take_sample(stages[(fault == FAULT_ONE_STAGE -> IRQ : NMI)]);
           softirq_pending = true;
           number = 0; at = 0; is_full = false
       }
    od
}

inline count_loss(count)
{
    lost = lost + count;
    has_context = has_context && (count) == 0
}

inline write_slot(content)
{
    atomic {
        assert(position < SLOTS); /* Xen writes only inside the ring. */
        stores ! position, content;
        position = (position + 1) % SLOTS
    }
}

inline produce_one()
{
    d_step { /* add_losses(), add_switches(), and write_batch() up to (D) */
        tell_loss = !has_context && lost != lost_told;
        tell_context = !has_context || owner != last_owner;
        size = tell_loss + tell_context + 2;
        used = (head + 256 - tail) % 256;
        fits = used + size <= SLOTS || (fault == FAULT_TAIL_TRUSTED && used > SLOTS);
        position = (fault == FAULT_TAIL_AS_POSITION && tail > head -> tail : head % SLOTS);
        fits = fits || position >= SLOTS;
        used = 0
    }
    if
    :: fits ->
        if
        :: fault == FAULT_MOVED_HEAD -> stores ! HEAD, head + size
        :: else
        fi;
        if
        :: tell_loss -> write_slot(LOST + lost - lost_told)
        :: else
        fi;
        if
        :: tell_context -> write_slot(CONTEXT + owner)
        :: else
        fi;
        write_slot(SAMPLE + number);
        write_slot(BODY + number);
        head = head + size;
        stores ! HEAD, head;
        lost_told = (has_context -> lost_told : lost); /* note_written() */
        has_context = true;
        last_owner = owner
    :: !fits && fault == FAULT_CONTEXT_AFTER_LOSS -> lost++; last_owner = owner
    :: else -> count_loss(1)
    fi;
    number = 0; owner = 0; size = 0; position = 0;
    fits = false; tell_loss = false; tell_context = false
}

inline produce_stage(s)
{
    do
    :: d_step { s.tail != s.head -> s.tail = s.tail + (fault == FAULT_MOVED_POP) } /* stage_peek() */
        atomic {
            at = (s.tail - (fault == FAULT_MOVED_POP)) % ENTRIES;
            number = s.number[at];
            owner = s.owner[at];
            s.number[at] = 0; s.owner[at] = 0; at = 0;
            writing = true;
            produce_one();
            writing = false
        }
        s.tail = s.tail + (fault != FAULT_MOVED_POP) /* stage_pop() */
    :: atomic {
            s.tail == s.head ->
            count_loss((fault == FAULT_DROPS_UNSEEN -> 0 : s.dropped - s.dropped_seen));
            s.dropped_seen = s.dropped;
            break
        }
    od
}

inline ring_publish(state)
{
    if
    :: fault == FAULT_MOVED_STATE && state == STOPPED -> stores ! STATE, state
    :: else
    fi;
    if
    :: state == STOPPED -> /* The agent makes nothing of earlier counts. */
        stores ! TAKEN_COUNT, stages[IRQ].taken + stages[NMI].taken;
        stores ! LOST_COUNT, lost;
        stores ! STATE, state
    :: else
    fi
}

proctype softirq() provided (!in_irq)
{
    byte head, lost, lost_told, state, at, number, size, used, position;
    bool has_context, tell_loss, tell_context, fits;
    bit owner, last_owner;
end:
    do
    :: d_step { softirq_pending -> softirq_pending = false; state = ring_state } /* deliver() */
       produce_stage(stages[IRQ]);
       produce_stage(stages[NMI]);
       atomic {
           state = (fault == FAULT_STATE_READ_LATE -> ring_state : state);
           writing = true;
           ring_publish(state);
           writing = false;
           state = 0
       }
    :: atomic { /* free_cpu(), which stop.pml shows to come after the last softirq. */
           ring_state == STOPPED ->
           if
           :: fault == FAULT_MOVED_ERASE
           :: else -> stores ! STATE, CLOSED
           fi;
           do
           :: position < SLOTS -> stores ! position, 0; position++
           :: else -> break
           od
       }
       break
    od
}

proctype agent() provided (!in_irq)
{
    byte state, head, position, first, second, delivered, told_lost, early;
    bool has_context;
    bit owner;

    do
    :: d_step { /* ring_reader_state(); a look that would find nothing new is left out. */
           memory[STATE] != LIVE || memory[HEAD] != position || tail != position ||
           fault == FAULT_MOVED_COPY ->
           state = memory[STATE];
           early = (fault == FAULT_MOVED_COPY -> memory[position % SLOTS] + 1 : 0)
       }
       d_step { tail = position; head = memory[HEAD] } /* ring_reader_begin() */
       do /* ring_reader_next() */
       :: position == head -> break
       :: else ->
           d_step { /* copy_record() */
               first = (early -> early - 1 : memory[position % SLOTS]);
               early = 0;
               tail = (fault == FAULT_MOVED_TAIL -> position + 1 + (kind(first) == SAMPLE) : tail)
           }
           second = (kind(first) == SAMPLE -> memory[(position + 1) % SLOTS] : 0);
           atomic {
               if
               :: memory[STATE] == CLOSED -> goto done
               :: else
               fi;
               if
               :: kind(first) == CONTEXT -> owner = value(first); has_context = true
               :: kind(first) == LOST -> told_lost = told_lost + value(first); has_context = false
               :: kind(first) == SAMPLE && reader_is_safe ->
                   assert(second == BODY + value(first));                     /* Not torn, */
                   assert(value(first) && !(delivered_set >> value(first) & 1)); /* nor repeated, */
                   assert(has_context && owner == true_owner[value(first)]);  /* nor another's. */
                   delivered_set = delivered_set | 1 << value(first);
                   delivered++
               :: else -> assert(!reader_is_safe); goto done
               fi;
               position = position + 1 + (kind(first) == SAMPLE);
               tail = position; /* give_back_slots() */
               first = 0; second = 0
           }
       od;
       if
       :: state == STOPPED && reader_is_safe ->
           assert(memory[TAKEN_COUNT] == numbers && numbers == delivered + memory[LOST_COUNT] &&
                  told_lost <= memory[LOST_COUNT]);
           break
       :: state == LIVE
       :: else -> break
       fi
    od;
done:
    skip
}

/* The producer uses only head - tail: these make it negative, stale, right and too small. */
proctype scribbler() provided (!in_irq)
{
    if
    :: atomic { tails == TAIL_IMPOSSIBLE -> tail = 200 }
    :: atomic { tails == TAIL_ANY -> tail = 0 }
    :: atomic { tails == TAIL_ANY -> tail = 3 }
    :: atomic { tails == TAIL_ANY -> tail = 6 }
    fi
}

init {
    atomic {
        read_fault();
        select(tails : TAIL_IMPOSSIBLE .. TAIL_ANY);
        run store_queue(); run interrupt(); run nmi(); run softirq(); run agent(); run scribbler()
    }
}
