# Makes a manual page from its scdoc source and the program's own help, which cannot go stale.
# Usage: cmake -DPROGRAM=... -DSOURCE=... -DPAGE=... -DSCDOC=... -P cmake/manual.cmake

cmake_minimum_required(VERSION 3.20)

function(read_help variable)
  execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Turns the help in 'variable' into scdoc. There, a line that starts with two spaces has a term, and
# after a wider gap its meaning, which may go on in lines that are indented further.
function(mark_up variable)
  set(term "[^ \n]+( [^ \n]+)*")
  string(REGEX REPLACE "([\\*_`])" "\\\\\\1" text "${${variable}}")
  string(REGEX REPLACE "^Usage: (qsmctl \\[--socket PATH\\] )?([^\n]*)\n" "*\\2*\n\n" text "${text}")
  string(REGEX REPLACE "\n(  ${term})\n   +" "\n\\1  " text "${text}")
  string(REGEX REPLACE "\n   +" " " text "${text}")
  string(REGEX REPLACE "\n  (${term}) *([^\n]*)" "\n\n*\\1*\n\t\\3\n" text "${text}")
  string(REGEX REPLACE "\n(\t?)([-#|:[])" "\n\\1\\\\\\2" text "${text}")
  string(REGEX REPLACE "\n\t?\n\n+" "\n\n" text "${text}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

read_help(HELP)
string(REGEX MATCHALL "\n  [a-z][a-z-]*" commands "${HELP}")
list(TRANSFORM commands STRIP)
list(REMOVE_DUPLICATES commands)
foreach(command IN LISTS commands)
  read_help(block ${command})
  mark_up(block)
  string(APPEND COMMANDS "## ${command}\n\n${block}\n")
endforeach()

if(commands)
  execute_process(COMMAND ${PROGRAM} settings describe OUTPUT_VARIABLE SETTINGS
                  COMMAND_ERROR_IS_FATAL ANY)
  string(PREPEND SETTINGS "\n")
  mark_up(SETTINGS)
endif()

string(REGEX MATCH "\n  --.*" OPTIONS "${HELP}")
mark_up(OPTIONS)

configure_file(${SOURCE} ${PAGE}.scd @ONLY)
execute_process(COMMAND ${SCDOC} INPUT_FILE ${PAGE}.scd OUTPUT_FILE ${PAGE}
                COMMAND_ERROR_IS_FATAL ANY)
