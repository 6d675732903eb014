# ansible-playbook -i inventory.ini site.yml -e qsm_package=FILE -e qsm_keys=DIR -e qsm_start=true
- name: Set up the subnet manager's members
  hosts: qsm
  become: true
  roles:
    - qsm
