proc slurp {path} {
    set file [open $path]; fconfigure $file -encoding utf-8
    try {read $file} finally {close $file}
}
# Load the suite's procedures and options, but not its multi-process scheduler.
set harness [slurp tests/test_helper.tcl]
eval [string range $harness 0 [string last "\nif \{\$::client\}" $harness]]
set ::test_server_fd unused
fconfigure stdout -encoding utf-8 -buffering line

namespace eval adapter {
    variable running {}
    variable done [split [slurp $::env(SUITE_DONE)] \n]
    variable wanted [split [slurp $::env(SUITE_WANTED)] \n]
    # Names of long stress runs aimed at C encodings, and of one idle wait.
    variable slow {^(Fuzzing dense|Stress tester for #3343|ziplist impl|MIGRATE cached)}
    # Test bodies that aim the server at another address, open a port or run a program,
    # those that inspect the C implementation's data structures or allocator, and one
    # that waits for ever on an invalidation which Redis stopped sending after 7.0.
    variable unfit [join {
        {(replicaof|slaveof) (?!no one)} {config set (bind|port)\M} {socket -server}
        {[\[\{\n] *exec } {\mpf(debug|selftest)} {assert_refcount}
        {object (encoding|refcount)} {memory (malloc-stats|usage|stats)}
        {debug (object|htstats|quicklist|listpack|ziplist|sdslen|jmap|dict-resizing|replybuffer)}
        {track all declared}
    } |]
    proc line {text} {regsub -all {[^ -~]} $text ?}
    proc emit {event name {detail ""}} {
        puts "\n@@\t$event\t$name\t[line [string range $detail 0 400]]"
    }
    # Keep one failure from spoiling the next tests: drop leaked clients, mend the main one.
    proc recover {sockets} {
        foreach socket [chan names sock*] {if {$socket ni $sockets} {catch {close $socket}}}
        gets stdin
        if {[catch {suite_r ping} reply] || $reply ne "PONG"} {
            if {[catch reconnect]} {exit 1}
        }
        catch {suite_r select 9}
    }
}

proc send_data_packet {fd status data args} {
    if {$status eq "ok" || $status eq "err"} {set ::adapter::verdict [list $status $data]}
    if {$status eq "err" && ![llength $::adapter::running]} {adapter::emit note "" $data}
}

rename test suite_test
proc test {name body args} {
    set id [adapter::line $name]
    if {[incr ::adapter::seen($id)] > 1} {append id " #$::adapter::seen($id)"}
    if {$id in $::adapter::done} return
    if {[llength $::adapter::wanted] && $id ni $::adapter::wanted} return
    if {[regexp $::adapter::slow $id] || [regexp -nocase $::adapter::unfit $body]} return
    # Valkey's tree repeats its scripting tests with a Lua global that Redis lacks.
    upvar 1 script_compatibility_api api
    if {[info exists api] && $api ne "redis"} return
    set sockets [chan names sock*]
    adapter::emit start $id
    lappend ::adapter::running $id
    set ::adapter::verdict {}
    uplevel 1 [list suite_test $name $body {*}$args]
    set ::adapter::running [lrange $::adapter::running 0 end-1]
    lassign $::adapter::verdict status detail
    adapter::emit [dict get {ok passed err failed "" skipped} $status] $id \
        [join [lrange [split $detail \n] 1 2]]
    if {$status eq "err"} {adapter::recover $sockets}
}

# An error between tests (set-up commands, mostly) must not end the whole file.
rename r suite_r
proc r {args} {
    if {[llength $::adapter::running]} {tailcall suite_r {*}$args}
    if {![catch {suite_r {*}$args} reply]} {return $reply}
    adapter::emit note "" "[lrange $args 0 2]: $reply"
}
rename start_server suite_start_server
proc start_server {args} {
    lassign [list [llength $::servers] $::tags] depth tags
    if {[catch {uplevel 1 [list suite_start_server {*}$args]} why]} {adapter::emit note "" $why}
    set ::servers [lrange $::servers [expr {[llength $::servers] - $depth}] end]
    set ::tags $tags
    return
}

execute_test_file $::env(SUITE_FILE)
