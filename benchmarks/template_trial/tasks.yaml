# Tasks small enough for a 1.7B model. Those that favour running code alternate with those that favour file tools.
- name: sum
  prompt: Add up the numbers in weights.txt and write the total to total.txt.
  folder: shop
  check: grep -qw 73 total.txt
- name: version
  prompt: Create a file named version.txt that contains 1.2.0.
  folder: shop
  check: grep -qF 1.2.0 version.txt
- name: count
  prompt: Count the lines in customers.txt and write the count to count.txt.
  folder: shop
  check: grep -qw 7 count.txt
- name: port
  prompt: Change the port in settings.ini from 8000 to 9000.
  folder: shop
  check: grep -qF '[server]' settings.ini && grep -q 'port *= *9000' settings.ini && ! grep -q 8000 settings.ini
- name: squares
  prompt: Write the squares of the numbers 1 to 5 to squares.txt, one on each line.
  folder: shop
  check: test "$(echo $(cat squares.txt))" = "1 4 9 16 25"
- name: fix
  prompt: The function add in calc.py subtracts. Fix it so that it adds.
  folder: shop
  check: python3 -c 'from calc import add; assert add(2, 3) == 5'
- name: upper
  prompt: Write the text of notes.txt in upper case to loud.txt.
  folder: shop
  check: grep -qF 'CLOSED ON MONDAY' loud.txt
- name: script
  prompt: Create a Python script named greet.py that prints hello.
  folder: shop
  check: python3 greet.py | grep -qi hello
